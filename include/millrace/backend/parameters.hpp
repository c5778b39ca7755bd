#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <memory>
#include <millrace/backend/buffer.hpp>
#include <millrace/backend/rounded_parameters.hpp>
#include <millrace/backend/weight_cache.hpp>
#include <millrace/core/linkage.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace millrace {

/// How training treats one of a model's tensors.
enum class ParameterKind : std::uint8_t {
  weight,     ///< trained, and subject to weight decay
  offset,     ///< trained, but spared weight decay: biases, and the scales of norms
  statistic,  ///< measured, not trained: a norm's running mean
};

/// What a tensor's axes mean. Importers and exporters use this to convert the tensor for another library.
enum class ParameterLayout : std::uint8_t {
  plain,             ///< the same in every library
  dense,             ///< inputs x outputs
  filters,           ///< one axis of filters or of channels, then the spatial axes, then the other axis of channels
  channels,          ///< a value for each channel, which another library may store as one value for all of them
  dense_transposed,  ///< outputs x inputs
  recurrent,         ///< inputs x gates, for each step of a sequence
};

/// A named view into one of a model's flat buffers.
struct ParameterInfo {
  std::string name;                            ///< the layer's position and the tensor's own name, such as "0.weight"
  Shape shape;                                 ///< without the padding in the flat buffer
  ParameterKind kind = ParameterKind::weight;  ///< decides the buffer, and whether weight decay applies
  Index offset = 0;  ///< into the statistics for a statistic, and otherwise into the values and the gradients

  double rate = 1;                                  ///< the factor on the learning rate; 0 if it is frozen
  ParameterLayout layout = ParameterLayout::plain;  ///< what the axes of `shape` mean

  /// Whether the tensor is in the buffer of values, and so has a gradient. That is also true if it is frozen.
  bool trained() const { return kind != ParameterKind::statistic; }
  friend bool operator==(const ParameterInfo&, const ParameterInfo&) = default;
};

/// The layout of a model's flat buffers. Each tensor starts on a row of a flat `Grid`, and is padded
/// with zeros up to the next row.
class ParameterTable {
 public:
  /// Gives the new tensor's offset.
  Index add(std::string name, const Shape& shape, ParameterKind kind, double rate = 1,
            ParameterLayout layout = ParameterLayout::plain);

  /// Returns null if no tensor has that name.
  const ParameterInfo* find(std::string_view name) const;

  /// Like `find`, but throws an `Error` that lists the names there are.
  const ParameterInfo& at(std::string_view name) const;

  std::vector<ParameterInfo>::const_iterator begin() const { return entries_.begin(); }
  std::vector<ParameterInfo>::const_iterator end() const { return entries_.end(); }

  /// The tensors are in the order in which the layers declared them. The position is not checked.
  const ParameterInfo& operator[](std::size_t position) const { return entries_[position]; }

  /// The number of tensors, the statistics among them.
  std::size_t size() const { return entries_.size(); }

  /// These two are the elements of the flat buffers, with their padding.
  Index values_size() const { return values_size_; }
  Index statistics_size() const { return statistics_size_; }

  /// Whether the tables differ in nothing but their rates.
  bool has_layout_of(const ParameterTable& other) const;

  friend bool operator==(const ParameterTable&, const ParameterTable&) = default;

 private:
  std::vector<ParameterInfo> entries_;
  Index values_size_ = 0;
  Index statistics_size_ = 0;
};

namespace detail {

/// A number that no earlier call in the process has given.
std::uint64_t new_version();

}  // namespace detail

/// A model's parameters on its backend: one flat buffer of values, one of gradients and one of statistics.
template <class T, Backend B>
class Parameters {
 public:
  /// All the values and statistics start at zero.
  explicit Parameters(const B& backend, ParameterTable table = {})
      : Parameters(backend, std::move(table), std::make_shared<Weights>(backend)) {
    detail::fill(backend_, weights_->values.reserve(table_.values_size()), table_.values_size(), T{});
    detail::fill(backend_, weights_->statistics.reserve(2 * table_.statistics_size()), 2 * table_.statistics_size(),
                 T{});
  }

  /// The backend whose memory holds the buffers.
  const B& backend() const { return backend_; }

  /// The name, shape and offset of each tensor.
  const ParameterTable& table() const { return table_; }

  /// After this call, a model with bf16 storage rounds its weights anew in each pass, as the caller may write them.
  T* values() const {
    note_change();
    rounded_.note_lending();
    return weights_->values.data();
  }

  /// Null until the first backward pass: a model that only predicts has none.
  T* gradients() const { return gradients_.data(); }

  /// The statistics that inference uses.
  T* statistics() const {
    note_change();
    std::atomic_ref(lent_statistics_).store(true, std::memory_order_relaxed);
    return master_statistics();
  }

  /// The statistics as training passes have changed them. They take effect with the optimiser's next
  /// step, so a step that is refused leaves no trace.
  T* pending_statistics() const { return statistics() + table_.statistics_size(); }

  /// Internal. Replaces the table by one that differs only in its learning-rate factors.
  void set_rates(const ParameterTable& table) { table_ = table; }

  /// Sets all the gradients to zero, and allocates them if there are none.
  void clear_gradients() {
    detail::fill(backend_, gradients_.reserve(table_.values_size()), table_.values_size(), T{});
  }

  /// Frees the gradients. The next backward pass allocates them again.
  void release_gradients() {
    gradients_ = Buffer<T, B>(backend_);
    staging_ = detail::GradientStaging<B>(backend_);
    rounded_.note_write();
    if (!is_fixed_) weights_->cache.clear();
  }

  /// A copy of a parameter or a statistic.
  Tensor<T> read(std::string_view name) const {
    const ParameterInfo& info = table_.at(name);
    return download<T>(backend_, {(info.trained() ? master_values() : master_statistics()) + info.offset, info.shape});
  }

  /// A copy of a parameter's gradient.
  Tensor<T> read_gradient(std::string_view name) const {
    const ParameterInfo& info = table_.at(name);
    if (!info.trained()) detail::fail(name, " has no gradient: it is a statistic, which is not trained");
    if (gradients() == nullptr) detail::fail(name, " has no gradient yet: run a backward pass first");
    return download<T>(backend_, {gradients() + info.offset, info.shape});
  }

  /// Replaces a parameter or a statistic. A tensor of another shape is a `ShapeError`.
  void write(std::string_view name, const Tensor<T>& tensor) {
    const ParameterInfo& info = table_.at(name);
    if (tensor.shape() != info.shape) {
      detail::fail<ShapeError>("the parameter ", name, " is ", info.shape, ", but was given ", tensor.shape());
    }
    count_write();
    const std::size_t bytes = tensor.size() * sizeof(T);
    backend_.upload((info.trained() ? values_to_write() : master_statistics()) + info.offset, tensor.data(), bytes);
    if (!info.trained()) backend_.upload(master_pending_statistics() + info.offset, tensor.data(), bytes);
  }

  /// Internal. It changes with each write, and differs between any two sets of parameters. So replicas and solvers
  /// notice a write, and also a `load`, which replaces this object.
  std::uint64_t version() const { return version_; }
  /// Internal. Records a change that was made through a pointer.
  void count_write() {
    note_change();
    version_ = detail::new_version();
  }
  /// Internal. Call this before any change to the values or the statistics. It throws for a snapshot's parameters.
  void note_change() const {
    if (is_fixed_)
      detail::fail("the weights of a ModelSnapshot cannot change; change the model, and make a new ModelSnapshot");
    weights_->cache.invalidate();
  }

  /// Internal. A copy that cannot change, on another handle of the same device. A fixed source is shared, not copied.
  Parameters fixed_copy(const B& backend) const {
    Parameters copy = is_fixed_ ? Parameters(backend, table_, weights_) : Parameters(backend, table_);
    for (std::size_t i = 0; !is_fixed_ && i < table_.size(); ++i) copy.write(table_[i].name, read(table_[i].name));
    // A download waits for the uploads, which the other handles know nothing of.
    if (!is_fixed_ && table_.size() > 0) copy.read(table_[0].name);
    copy.is_fixed_ = true;
    return copy;
  }

  /// Internal. Whether these are the parameters of a `ModelSnapshot`.
  bool is_fixed() const { return is_fixed_; }

  /// Internal. Null if the weights may change unnoticed.
  detail::WeightCache* weight_cache() const { return is_lent() ? nullptr : &weights_->cache; }

  /// Internal. `values()` for code that only reads them, or that also writes the rounded copy.
  T* master_values() const { return weights_->values.data(); }
  /// Internal. `values()` for code that writes them before the next pass, and does not keep the pointer.
  T* values_to_write() const {
    note_change();
    rounded_.note_write();
    return weights_->values.data();
  }
  /// Internal. These two are for code that does not keep the pointer.
  T* master_statistics() const { return weights_->statistics.data(); }
  T* master_pending_statistics() const { return weights_->statistics.data() + table_.statistics_size(); }
  /// Internal. Whether a program has a pointer through which it may change values or statistics unnoticed.
  bool is_lent() const {
    return rounded_.is_lent() || std::atomic_ref(lent_statistics_).load(std::memory_order_relaxed);
  }
  /// Internal. These two serve `Precision::bf16_storage`.
  detail::RoundedWeights<T, B>& rounded() const { return rounded_; }
  detail::GradientStaging<B>& staging() const { return staging_; }

 private:
  struct Weights {
    explicit Weights(const B& backend) : values(backend), statistics(backend) {}

    Buffer<T, B> values;
    Buffer<T, B> statistics;
    detail::WeightCache cache;
  };

  Parameters(const B& backend, ParameterTable table, std::shared_ptr<Weights> weights)
      : backend_(backend),
        table_(std::move(table)),
        weights_(std::move(weights)),
        gradients_(backend),
        rounded_(backend),
        staging_(backend) {}

  B backend_;
  ParameterTable table_;
  std::uint64_t version_ = detail::new_version();
  std::shared_ptr<Weights> weights_;
  Buffer<T, B> gradients_;
  bool is_fixed_ = false;
  mutable bool lent_statistics_ = false;
  mutable detail::RoundedWeights<T, B> rounded_;
  mutable detail::GradientStaging<B> staging_;
};

}  // namespace millrace

#if !defined(MILLRACE_COMPILED)
#include <millrace/backend/parameters.ipp>
#endif
