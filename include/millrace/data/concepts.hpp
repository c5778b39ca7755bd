#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <millrace/core/type_list.hpp>
#include <millrace/data/read_context.hpp>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace millrace {
namespace detail {

template <class D>
concept HasSize = requires(const D data) {
  { data.size() } -> std::integral;
};
template <class D>
concept ReadsWithContext =
    requires(const D data, std::size_t index, const ReadContext context) { data.read(index, context); };
template <class D>
concept Reads = ReadsWithContext<D> || requires(const D data, std::size_t index) { data.read(index); };
template <class D>
concept HasWeights = requires(const D data, std::size_t index) {
  { data.weight(index) } -> std::convertible_to<double>;
};

/// A datastore whose samples are sequences in which each step is fed the outputs of earlier steps: see `closed_loop`.
template <class D>
concept FeedsBack = requires(const D data) { data.feedback(); };

template <class D>
concept OpensWithContext = requires(const D data, const ReadContext context) { *data.open(context).next(); };

}  // namespace detail

/// Has `size()`, and `read(index) const` or `read(index, context) const`. Several threads call `read` at once.
template <class D>
concept Indexed = detail::HasSize<D> && detail::Reads<D>;

/// Has `open() const` or `open(context) const`, called once an epoch. That gives a reader, whose `next()`
/// gives a `std::optional` that is empty at the end. One thread uses a reader at a time.
template <class D>
concept Stream = !Indexed<D> && (detail::OpensWithContext<D> || requires(const D data) { *data.open().next(); });

/// An item of an indexed datastore, through whichever form of `read` it has.
template <Indexed D>
auto read_item(const D& data, std::size_t index, [[maybe_unused]] const ReadContext& context) {
  if constexpr (detail::ReadsWithContext<D>) {
    return data.read(index, context);
  } else {
    return data.read(index);
  }
}

/// The same, with the random draws that a loader with seed 0 makes in its first epoch.
template <Indexed D>
auto read_item(const D& data, std::size_t index) {
  return read_item(data, index, {.position = index});
}

/// A reader of a stream, through whichever form of `open` it has. The stream must outlive it.
template <Stream D>
auto open_stream(const D& data, [[maybe_unused]] const ReadContext& context = {}) {
  if constexpr (detail::OpensWithContext<D>) {
    return data.open(context);
  } else {
    return data.open();
  }
}

namespace detail {

template <Indexed D>
auto item_of(const D& data) -> decltype(read_item(data, 0));
template <Stream D>
auto item_of(const D& data) -> std::remove_cvref_t<decltype(*open_stream(data).next())>;

template <class D>
using ReaderOf = decltype(open_stream(std::declval<const D&>()));

}  // namespace detail

/// The type that a datastore gives.
template <class D>
using ItemOf = decltype(detail::item_of(std::declval<const D&>()));

/// Gives `Sample`s, so it can be trained on.
template <class D>
concept MiniBatchable = (Indexed<D> || Stream<D>) && detail::is_sample<ItemOf<D>>;

/// Can give its samples in another order. A stream does that with `shuffled(seed) const`, which gives a stream.
template <class D>
concept Shuffleable = MiniBatchable<D> && (Indexed<D> || requires(const D data, std::uint64_t seed) {
                        { data.shuffled(seed) } -> Stream;
                      });

/// Can be cut into parts that do not overlap. A stream does that with `partition(part, parts) const`, which gives a
/// stream.
template <class D>
concept Partitionable = MiniBatchable<D> && (Indexed<D> || requires(const D data, std::size_t number) {
                          { data.partition(number, number) } -> Stream;
                        });

namespace detail {

template <class D>
using InputElementOf = ElementsOf<decltype(ItemOf<D>::input)>;

template <class D>
using TargetElementOf = ElementsOf<decltype(ItemOf<D>::target)>;

template <class D>
concept HasTuples = MiniBatchable<D> && (is_tuple<InputElementOf<D>> || is_tuple<TargetElementOf<D>>);

// Each of these functions returns true, or causes a compile error that names the function to add.

template <class D>
constexpr bool require_datastore() {
  constexpr bool fine = Indexed<D> || Stream<D>;
  constexpr bool reads_mutably = requires(D data) { data.read(0); };
  if constexpr (!fine && Reads<D>) {
    static_assert(never<D>, "millrace: this datastore has no size; add `std::size_t size() const`");
  } else if constexpr (!fine && reads_mutably) {
    static_assert(never<D>, "millrace: this datastore's `read` must be const, because several threads call it at once");
  } else if constexpr (!fine && requires(D sound) { sound.samples, sound.rate; }) {
    static_assert(never<D>, "millrace: a step takes a tensor or a datastore; give it this sound's `.samples`");
  } else if constexpr (!fine && requires(D volume) { volume.voxels; }) {
    static_assert(never<D>, "millrace: a step takes a tensor or a datastore; give it this volume's `.voxels`");
  } else {
    static_assert(fine,
                  "millrace: this type is not MiniBatchable; add `std::size_t size() const` and `Sample<Input, Target> "
                  "read(std::size_t) const`, or `open() const` for a stream (see docs/datastores.md)");
  }
  return fine;
}

template <class D>
constexpr bool require_mini_batchable() {
  if constexpr (require_datastore<D>()) {
    static_assert(MiniBatchable<D>,
                  "millrace: this datastore is not MiniBatchable; make its `read` or `next` give a `Sample<Input, "
                  "Target>` whose parts "
                  "are tensors or numbers, or a std::tuple of up to 8 of those. To pair inputs with targets, use "
                  "combine(inputs, targets)");
  }
  return MiniBatchable<D>;
}

template <class D>
constexpr bool require_partitionable() {
  if constexpr (require_mini_batchable<D>()) {
    static_assert(Partitionable<D>,
                  "millrace: this stream is not Partitionable; add `partition(std::size_t part, std::size_t parts) "
                  "const`, which gives a stream");
  }
  return Partitionable<D>;
}

template <class D>
constexpr bool require_indexed() {
  if constexpr (require_datastore<D>()) {
    static_assert(Indexed<D>,
                  "millrace: this view picks samples by index, which a stream cannot do; add `std::size_t size() "
                  "const` and `read(std::size_t) const`");
  }
  return Indexed<D>;
}

}  // namespace detail

// What a datastore may say about itself. Each has a default, and views pass them on.

/// `data.class_names()`: the names of the labels 0, 1 and so on. None by default.
template <class D>
std::vector<std::string> class_names_of([[maybe_unused]] const D& data) {
  if constexpr (requires { data.class_names(); }) {
    return data.class_names();
  } else {
    return {};
  }
}

/// `data.name(index)`: what to call a sample in a message, such as its file. "sample 7" by default.
template <class D>
std::string sample_name([[maybe_unused]] const D& data, std::size_t index) {
  if constexpr (requires { std::string(data.name(index)); }) {
    return std::string(data.name(index));
  } else {
    return detail::text("sample ", index);
  }
}

/// `data.label(index)`: a sample's class, if that is known without reading the sample. By default the sample is read.
/// Of several targets, the first is the class.
template <Indexed D>
Index sample_label(const D& data, std::size_t index) {
  if constexpr (requires { data.label(index); }) {
    return static_cast<Index>(data.label(index));
  } else {
    static_assert(std::integral<detail::FirstPart<decltype(ItemOf<D>::target)>>,
                  "millrace: this needs a datastore whose targets are integer labels");
    const ItemOf<D> sample = read_item(data, index);
    return static_cast<Index>(detail::first_part(sample.target));
  }
}

/// For a datastore whose samples come in runs that are cheap to read together, such as the patches of one
/// image. If the datastore has `locality()`, the loader shuffles whole runs, and mixes `runs_mixed` runs at a time.
struct Locality {
  std::size_t run = 1;         ///< the number of consecutive samples, which must divide the datastore's size
  std::size_t runs_mixed = 1;  ///< More runs give better mixed batches, and need more memory in the datastore.
};

/// `data.group(index)`: samples with the same number, such as the patches of one image, stay on one
/// side of a split. By default each sample is a group of its own.
template <Indexed D>
std::size_t sample_group([[maybe_unused]] const D& data, std::size_t index) {
  if constexpr (requires { data.group(index); }) {
    return static_cast<std::size_t>(data.group(index));
  } else {
    return index;
  }
}

}  // namespace millrace
