#pragma once

#include <cstddef>
#include <millrace/data/views/adaptor.hpp>
#include <millrace/data/views/table_pairing.hpp>
#include <utility>

namespace millrace {

namespace detail {

template <class Item>
auto input_of(Item item) {
  return std::move(input_in(item));
}

/// Two datastores side by side: see `combine`.
template <Indexed Inputs, Indexed Targets>
class Combined : public Wrapper<Inputs> {
 public:
  Combined(Held<Inputs> inputs, Held<Targets> targets)
      : Wrapper<Inputs>(std::move(inputs)), targets_(std::move(targets)) {
    if (std::cmp_not_equal(this->size(), targets_->size())) {
      fail<DataError>("cannot pair ", this->size(), " inputs with ", targets_->size(), " targets");
    }
    check_rows_match(this->source(), *targets_);
  }

  auto read(std::size_t index, const ReadContext& context) const {
    return Sample{input_of(read_item(this->source(), index, context.nested(0))),
                  input_of(read_item(*targets_, index, context.nested(1)))};
  }

  auto read(std::size_t index) const
    requires requires(const Inputs inputs, const Targets targets) { inputs.read(index), targets.read(index); }
  {
    return Sample{input_of(this->source().read(index)), input_of(targets_->read(index))};
  }

  Index label(std::size_t index) const
    requires std::integral<FirstPart<ItemOf<Targets>>>
  {
    const ItemOf<Targets> target = read_item(*targets_, index);
    return static_cast<Index>(first_part(target));
  }

  /// A source of samples names its own labels, which are not the targets here.
  std::vector<std::string> class_names() const {
    return is_sample<ItemOf<Targets>> ? std::vector<std::string>() : class_names_of(*targets_);
  }

 private:
  Held<Targets> targets_;
};

}  // namespace detail

/// Pairs item `i` of `inputs` with item `i` of `targets`. Each gives tensors, numbers, tuples of them, or samples of
/// which only the input is taken.
template <class Inputs, class Targets>
auto combine(Inputs&& inputs, Targets&& targets) {
  using In = detail::Store<Inputs>;
  using Target = detail::Store<Targets>;
  if constexpr (detail::require_indexed<In>() && detail::require_indexed<Target>()) {
    return detail::Combined<In, Target>(detail::hold(std::forward<Inputs>(inputs)),
                                        detail::hold(std::forward<Targets>(targets)));
  }
}

/// The same as a step of a chain: `inputs | combine(targets)`.
template <class Targets>
auto combine(Targets targets) {
  return Adaptor{
      [targets = std::move(targets)]<class Data>(Data&& data) { return combine(std::forward<Data>(data), targets); }};
}

}  // namespace millrace
