#pragma once

#include <concepts>
#include <functional>
#include <memory>
#include <millrace/data/concepts.hpp>
#include <new>
#include <type_traits>
#include <utility>

namespace millrace {
namespace detail {

/// The datastore behind an argument, which may be `std::cref` of one.
template <class Argument>
using Store = std::remove_cv_t<std::remove_reference_t<std::unwrap_ref_decay_t<Argument>>>;

template <class D>
using Held = std::shared_ptr<const D>;

/// How a view keeps its source alive: it moves a temporary, and copies anything else. Only
/// `std::cref(data)` is borrowed.
template <class Argument>
Held<Store<Argument>> hold(Argument&& data) {
  using D = Store<Argument>;
  if constexpr (!std::same_as<D, std::remove_cvref_t<Argument>>) {
    return Held<D>(Held<D>(), &data.get());
  } else {
    static_assert(
        std::constructible_from<D, Argument>,
        "millrace: a view keeps a copy of its source, and this one cannot be copied; pass std::move(data), or "
        "std::cref(data) if it outlives the view");
    return std::make_shared<const D>(std::forward<Argument>(data));
  }
}

/// Whether a datastore has the items of a `FileTable` or a `SequenceTable`.
template <class D>
concept FromTable = requires(const D& data) { data.table_path(); };

/// The base of a view whose sample `i` is its source's sample `i`.
template <class D>
class Wrapper {
 public:
  explicit Wrapper(Held<D> source) : source_(std::move(source)) {}

  std::size_t size() const
    requires Indexed<D>
  {
    return static_cast<std::size_t>(source_->size());
  }
  std::size_t group(std::size_t index) const
    requires Indexed<D>
  {
    return sample_group(*source_, index);
  }
  double weight(std::size_t index) const
    requires HasWeights<D>
  {
    return source_->weight(index);
  }

  Locality locality() const
    requires requires(const D data) { data.locality(); }
  {
    return source_->locality();
  }

  std::string name(std::size_t index) const { return sample_name(*source_, index); }
  std::vector<std::string> class_names() const { return class_names_of(*source_); }
  decltype(auto) table_path() const
    requires FromTable<D>
  {
    return source_->table_path();
  }

 protected:
  const D& source() const { return *source_; }

 private:
  Held<D> source_;
};

inline void check_index(std::size_t index, std::size_t size) {
  if (index >= size) fail<DataError>("there is no sample ", index, " in a datastore of ", size);
}

}  // namespace detail

/// A step that `|` applies to a datastore. Two adaptors joined by `|` make a single adaptor.
template <class Function>
struct Adaptor {
  Function apply;  ///< takes a datastore, and returns the view of it
};

template <class Function>
Adaptor(Function) -> Adaptor<Function>;

namespace detail {

template <class T>
inline constexpr bool is_adaptor = false;
template <class Function>
inline constexpr bool is_adaptor<Adaptor<Function>> = true;

}  // namespace detail

/// Applies a step to a datastore, or joins two steps. The view moves or copies the datastore, and borrows only a
/// `std::cref`.
template <class Source, class Function>
auto operator|(Source&& source, const Adaptor<Function>& adaptor) try {
  if constexpr (detail::is_adaptor<std::remove_cvref_t<Source>>) {
    return Adaptor{[first = std::forward<Source>(source), adaptor]<class Data>(Data&& data) {
      return adaptor.apply(first.apply(std::forward<Data>(data)));
    }};
  } else {
    return adaptor.apply(std::forward<Source>(source));
  }
} catch (const std::bad_alloc&) {
  detail::fail_for_memory("making a view of a datastore");
}

}  // namespace millrace
