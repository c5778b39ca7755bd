// The vector types of one instruction set. `isa.hpp` includes this once in each set's namespace, after
// defining MILLRACE_TARGET, `vector_bytes`, `vector_registers`, `square_root`, `round_lanes`, `widen`,
// `load_first` and `store_first`.
//
// Every operation carries the target attribute, since g++ takes a broadcast or a comparison apart
// lane by lane if it first meets it in a function without one.

/// One register of floats or doubles.
template <class T>
class Pack : public AnyPack {
 public:
  static constexpr int lanes = vector_bytes / static_cast<int>(sizeof(T));
  using Scalar = T;
  using Native = typename Vector<T, lanes>::Type;
  using Integers = typename Vector<std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t>, lanes>::Type;

  class Mask {
   public:
    MILLRACE_TARGET explicit Mask(const Integers& bits) : bits_(bits) {}
    MILLRACE_TARGET Mask(const Mask& other) : bits_(other.bits_) {}  // NOLINT(*-use-equals-default): see Pack's
    MILLRACE_TARGET Mask& operator=(const Mask&) = default;
    MILLRACE_TARGET Mask operator&&(const Mask& other) const { return Mask(bits_ & other.bits_); }
    MILLRACE_TARGET Mask operator||(const Mask& other) const { return Mask(bits_ | other.bits_); }
    MILLRACE_TARGET Mask operator!() const { return Mask(~bits_); }

   private:
    friend Pack;
    Integers bits_;
  };

  Pack() = default;
  template <class Number>
    requires std::is_arithmetic_v<Number>
  MILLRACE_TARGET Pack(Number value) : native_(static_cast<T>(value) - Native{}) {}  // NOLINT(*-explicit-*)
  MILLRACE_TARGET explicit Pack(const Native& native) : native_(native) {}

  // Not trivial, so that a pack is passed in memory. In a register, a function without the target
  // attribute (a user's, at -O0) and one with it would disagree about where it is.
  MILLRACE_TARGET Pack(const Pack& other) : native_(other.native_) {}  // NOLINT(*-use-equals-default)
  MILLRACE_TARGET Pack& operator=(const Pack&) = default;

  template <class Stored>
  MILLRACE_TARGET static Pack load(const Stored* from) {
    if constexpr (sizeof(Stored) < 4) {
      Native native{};
      widen(native, from);
      return Pack(native);
    } else {
      const typename Vector<Stored, lanes>::Type stored =
          *reinterpret_cast<const typename Vector<Stored, lanes>::Unaligned*>(from);
      return Pack(__builtin_convertvector(stored, Native));
    }
  }

  /// The first `count` lanes from memory, and zeros in the others.
  template <class Stored>
  MILLRACE_TARGET static Pack load(const Stored* from, int count) {
    Native native{};
    if constexpr (std::is_same_v<Stored, T>) {
      load_first(native, from, count);
    } else {
      for (int lane = 0; lane < count; ++lane) native[lane] = static_cast<T>(from[lane]);
    }
    return Pack(native);
  }

  MILLRACE_TARGET void store(T* to) const { *reinterpret_cast<typename Vector<T, lanes>::Unaligned*>(to) = native_; }
  MILLRACE_TARGET void store(T* to, int count) const { store_first(native_, to, count); }

  /// Each lane rounded towards zero, as an integer of up to 32 bits, which must hold it.
  template <class Integer>
  MILLRACE_TARGET void store_truncated(Integer* to) const {
    using Stored = Vector<Integer, lanes>;
    *reinterpret_cast<typename Stored::Unaligned*>(to) =
        __builtin_convertvector(__builtin_convertvector(native_, Words), typename Stored::Type);
  }

  MILLRACE_TARGET static Pack uniform(std::uint64_t key, std::uint32_t counter) {
    typename Vector<std::uint32_t, lanes>::Type bits{};
    for (int lane = 0; lane < lanes; ++lane) bits[lane] = static_cast<std::uint32_t>(lane);
    bits += counter;
    draw_24_bits(bits, key);
    return Pack(__builtin_convertvector(__builtin_convertvector(bits, Words), Native) * T(0x1p-24));
  }

  /// 0, 1, 2 and so on.
  MILLRACE_TARGET static Pack lane_numbers() {
    Native numbers{};
    MILLRACE_UNROLL
    for (int lane = 0; lane < lanes; ++lane) numbers[lane] = static_cast<T>(lane);
    return Pack(numbers);
  }

  /// The sum of the lanes.
  MILLRACE_TARGET T total() const {
    using Part = typename Vector<T, 16 / sizeof(T)>::Type;
    Part parts[vector_bytes / 16];  // NOLINT(*-avoid-c-arrays): a template argument would lose the attribute
    __builtin_memcpy(parts, &native_, sizeof parts);
    MILLRACE_UNROLL
    for (int i = 1; i < vector_bytes / 16; ++i) parts[0] += parts[i];
    if constexpr (sizeof(T) == 4) {
      return (parts[0][0] + parts[0][2]) + (parts[0][1] + parts[0][3]);
    } else {
      return parts[0][0] + parts[0][1];
    }
  }

  MILLRACE_TARGET static Pack select(const Mask& mask, const Pack& a, const Pack& b) {
    return Pack(mask.bits_ ? a.native_ : b.native_);
  }

  /// `a * b + c` as one expression, which compilers fuse where the processor can.
  MILLRACE_TARGET static Pack multiply_add(const Pack& a, const Pack& b, const Pack& c) {
    return Pack(a.native_ * b.native_ + c.native_);
  }

  /// `c`, and the products of the two bf16 numbers at `a` with the two in each lane of `b`.
  MILLRACE_TARGET static Pack multiply_add_pairs(const T* a, const Pack& b, const Pack& c) {
    return Pack(dot_pairs(a, b.native_, c.native_));
  }

  /// 2 to the power of each lane, which holds a whole number within the normal exponents.
  MILLRACE_TARGET Pack power_of_two() const {
    using Limits = std::numeric_limits<T>;
    const Integers exponent = __builtin_convertvector(__builtin_convertvector(native_, Words), Integers);
    return Pack(reinterpret_cast<Native>((exponent + (Limits::max_exponent - 1)) << (Limits::digits - 1)));
  }

  /// Each lane rounded towards zero. It must fit in 32 bits.
  MILLRACE_TARGET Pack truncated() const {
    return Pack(__builtin_convertvector(__builtin_convertvector(native_, Words), Native));
  }

  /// Each lane rounded to the nearest whole number.
  MILLRACE_TARGET Pack rounded() const {
    Native native = native_;
    round_lanes(native);
    return Pack(native);
  }

  MILLRACE_TARGET Pack root() const {
    Native native = native_;
    square_root(native);
    return Pack(native);
  }

  MILLRACE_TARGET Pack operator-() const { return Pack(-native_); }
  MILLRACE_TARGET Pack& operator+=(const Pack& other) { return *this = *this + other; }
  MILLRACE_TARGET Pack& operator-=(const Pack& other) { return *this = *this - other; }
  MILLRACE_TARGET Pack& operator*=(const Pack& other) { return *this = *this * other; }
  MILLRACE_TARGET Pack& operator/=(const Pack& other) { return *this = *this / other; }
  MILLRACE_TARGET friend Pack operator+(const Pack& a, const Pack& b) { return Pack(a.native_ + b.native_); }
  MILLRACE_TARGET friend Pack operator-(const Pack& a, const Pack& b) { return Pack(a.native_ - b.native_); }
  MILLRACE_TARGET friend Pack operator*(const Pack& a, const Pack& b) { return Pack(a.native_ * b.native_); }
  MILLRACE_TARGET friend Pack operator/(const Pack& a, const Pack& b) { return Pack(a.native_ / b.native_); }
  MILLRACE_TARGET friend Mask operator<(const Pack& a, const Pack& b) { return Mask(a.native_ < b.native_); }
  MILLRACE_TARGET friend Mask operator>(const Pack& a, const Pack& b) { return Mask(a.native_ > b.native_); }
  MILLRACE_TARGET friend Mask operator<=(const Pack& a, const Pack& b) { return Mask(a.native_ <= b.native_); }
  MILLRACE_TARGET friend Mask operator>=(const Pack& a, const Pack& b) { return Mask(a.native_ >= b.native_); }
  MILLRACE_TARGET friend Mask operator==(const Pack& a, const Pack& b) { return Mask(a.native_ == b.native_); }
  MILLRACE_TARGET friend Mask operator!=(const Pack& a, const Pack& b) { return Mask(a.native_ != b.native_); }

 private:
  using Words = typename Vector<std::int32_t, lanes>::Type;

  Native native_;
};

/// What a kernel template is given to compile itself for this instruction set.
struct Isa {
  static constexpr int registers = vector_registers;

  template <class T>
  using PackOf = Pack<T>;

  /// `Kernel::run<Isa>`, with everything that it calls inlined under the target attribute.
  template <class Kernel, class... Arguments>
  MILLRACE_TARGET __attribute__((flatten)) static void entry([[maybe_unused]] Arguments... arguments) {
#if !defined(__CUDA_ARCH__)  // nvcc's device pass refuses a portable functor that it has seen with vectors
    Kernel::template run<Isa>(arguments...);
#endif
  }
};
