#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <millrace/data/views/adaptor.hpp>
#include <optional>
#include <type_traits>
#include <utility>

namespace millrace {
namespace detail {

/// One of the library's transforms. It has a `name`, says whether it `draws` random numbers,
/// and takes the read's context.
template <class Function>
concept BuiltInTransform = requires { Function::name, Function::draws; };

template <class Function, class Item>
concept Draws = (BuiltInTransform<Function> && Function::draws) ||
                (!BuiltInTransform<Function> && !std::invocable<const Function&, Item> &&
                 std::invocable<const Function&, Item, Random&>);

template <class Function, class Item>
auto call_transform(const Function& function, Item item, [[maybe_unused]] const ReadContext& context) {
  if constexpr (BuiltInTransform<Function>) {
    return function(std::move(item), context);
  } else if constexpr (Draws<Function, Item>) {
    Random random = context.random();
    return function(std::move(item), random);
  } else {
    static_assert(std::invocable<const Function&, Item>,
                  "millrace: a transform must take what its source gives, by value or const reference, and perhaps a "
                  "`Random&`; it must not be mutable, because several threads call it at once");
    return function(std::move(item));
  }
}

/// Applies a function to a sample's input, and keeps its target.
template <class Function>
struct OnInput {
  static constexpr bool keeps_label = true;

  Function function;

  template <class In, class Target, class... Generator>
    requires std::invocable<const Function&, In, Generator&...>
  auto operator()(Sample<In, Target> sample, Generator&... random) const {  // NOLINT(*-unnecessary-value-param)
    return Sample{function(std::move(sample.input), random...), std::move(sample.target)};
  }
};

/// A datastore whose items go through a function: see `transform`.
template <class D, class Function>
class Transformed : public Wrapper<D> {
  static constexpr bool draws = Draws<Function, ItemOf<D>>;

 public:
  Transformed(Held<D> data, Function applied) : Wrapper<D>(std::move(data)), function_(std::move(applied)) {}

  auto read(std::size_t index, const ReadContext& context) const
    requires Indexed<D>
  {
    if constexpr (requires { function_.read_from(this->source(), index, context, context); }) {
      return function_.read_from(this->source(), index, below(context), context);
    } else {
      return timed(function_, read_item(this->source(), index, below(context)), context);
    }
  }

  Index label(std::size_t index) const
    requires Indexed<D> && Function::keeps_label
  {
    return sample_label(this->source(), index);
  }

  /// A random view has no `read` without a context. A wrapper that forgets to pass the context then fails to compile,
  /// rather than repeating the same draws in every epoch.
  auto read(std::size_t index) const
    requires(!draws && requires(const D data) { data.read(index); })
  {
    return call_transform(function_, this->source().read(index), {});
  }

  auto open(const ReadContext& context) const
    requires Stream<D>
  {
    struct Reader {
      auto next() {
        auto item = source.next();
        std::optional<decltype(call_transform(*function, std::move(*item), at))> result;
        if (item) result = timed(*function, std::move(*item), at);
        ++at.position;
        return result;
      }

      ReaderOf<D> source;
      const Function* function;
      ReadContext at;
    };
    return Reader{open_stream(this->source(), below(context)), &function_, context};
  }

  auto shuffled(std::uint64_t seed) const
    requires Stream<D> && Shuffleable<D>
  {
    return over(this->source().shuffled(seed));
  }

  auto partition(std::size_t part, std::size_t parts) const
    requires Stream<D> && Partitionable<D>
  {
    return over(this->source().partition(part, parts));
  }

  // Internal.
  using Wrapper<D>::source;
  const Function& function() const { return function_; }

 private:
  static auto timed(const Function& function, ItemOf<D> item, const ReadContext& context) {
    context.finished("reading");
    auto result = call_transform(function, std::move(item), context);
    if constexpr (BuiltInTransform<Function>) {
      context.finished(Function::name);
    } else {
      context.finished("your transforms");
    }
    return result;
  }

  static ReadContext below(const ReadContext& context) { return draws ? context.nested() : context; }

  template <class Other>
  Transformed<Other, Function> over(Other stream) const {
    return {hold(std::move(stream)), function_};
  }

  Function function_;
};

}  // namespace detail

/// Puts each sample through `function(sample)` as it is read, on the loader's threads. A function that takes
/// `(sample, Random&)` gets the sample's own generator.
template <class Function>
auto transform(Function function) {
  return Adaptor{[function = std::move(function)]<class Data>(Data&& data) {
    using D = detail::Store<Data>;
    if constexpr (detail::require_datastore<D>())
      return detail::Transformed<D, Function>(detail::hold(std::forward<Data>(data)), function);
  }};
}

/// Like `transform`, for a function of the input alone. It also applies to a single tensor, so that
/// prediction can share it: `predict(model, image | prepare)`.
template <class Function>
auto transform_input(Function function) {
  return Adaptor{[function = std::move(function)]<class Data>(Data&& data) {
    using D = detail::Store<Data>;
    if constexpr (detail::is_tensor<D> || detail::is_tuple<D>) {
      static_assert(!detail::Draws<Function, D>,
                    "millrace: a random transform needs a datastore to draw for, not a single tensor");
      return function(D(std::forward<Data>(data)));
    } else {
      return std::forward<Data>(data) | transform(detail::OnInput<Function>{function});
    }
  }};
}

}  // namespace millrace
