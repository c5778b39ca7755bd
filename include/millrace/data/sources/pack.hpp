#pragma once

#include <array>
#include <cstddef>
#include <filesystem>
#include <memory>
#include <millrace/core/any_view.hpp>
#include <millrace/core/os/random_access_file.hpp>
#include <millrace/data/read_all.hpp>
#include <millrace/data/views/adaptor.hpp>
#include <millrace/io/pack_format.hpp>
#include <string>
#include <vector>

namespace millrace {

namespace detail {

template <class Part>
std::string part_type() {
  const std::string element = std::is_same_v<ElementOf<Part>, bool> ? "bool" : to_string(type_name<ElementOf<Part>>);
  return is_tensor<Part> ? "Tensor<" + element + '>' : element;
}

template <class Side>
std::string side_type() {
  if constexpr (is_tuple<Side>) {
    const auto listed = []<class... Each>(std::type_identity<std::tuple<Each...>>) {
      return joined(std::array{part_type<Each>()...});
    };
    return text("tuple<", listed(std::type_identity<Side>{}), '>');
  } else {
    return part_type<Side>();
  }
}

template <class Side>
Parts<PackedPart> packed(const Side& side) {
  Parts<PackedPart> parts;
  for (const AnyView& part : views_of(side)) parts.push_back({part.shape, {part.address_of(0), part.bytes()}});
  return parts;
}

}  // namespace detail

/// A file that `pack` wrote, as a datastore of `Sample<In, Target>`. Samples are read on demand, so it may be
/// larger than memory.
template <class In, class Target>
  requires detail::is_sample<Sample<In, Target>>
class Pack {
 public:
  /// Throws a `FileError` if the file is not a pack, or holds samples of other types.
  explicit Pack(const std::filesystem::path& file) : open_(std::make_shared<const Open>(file)) {
    const detail::PackDescription& held = open_->reader.description();
    if (held.input_type != detail::side_type<In>() || held.target_type != detail::side_type<Target>()) {
      detail::fail_file(file, "it holds samples of ", held.input_type, " and ", held.target_type,
                        ", but was opened for ", detail::side_type<In>(), " and ", detail::side_type<Target>());
    }
  }

  std::size_t size() const { return open_->reader.size(); }

  Sample<In, Target> read(std::size_t index, const ReadContext& context = {}) const {
    detail::PackedSample stored = reader_for(index).sample(index, true, context.recycler);
    Sample<In, Target> sample{unpacked_side<In>(stored.inputs, context),
                              unpacked_side<Target>(stored.targets, context)};
    context.recycle(stored.memory);
    return sample;
  }

  Index label(std::size_t index) const
    requires std::integral<Target>
  {
    std::array<std::byte, sizeof(Target)> buffer{};
    return static_cast<Index>(unpacked<Target>({{}, reader_for(index).target_end(index, buffer)}, {}));
  }

  std::size_t group(std::size_t index) const { return reader_for(index).group(index); }
  const std::vector<std::string>& class_names() const { return open_->reader.description().class_names; }

  std::string name(std::size_t index) const {
    try {
      return detail::text(reader_for(index).sample(index).name, " in ", open_->file.path());
    } catch (const FileError&) {
      return detail::text("sample ", index, " in ", open_->file.path());
    }
  }

 private:
  struct Open {
    explicit Open(const std::filesystem::path& path) : file(path), reader(file) {}

    detail::os::RandomAccessFile file;
    detail::PackReader reader;
  };

  const detail::PackReader& reader_for(std::size_t index) const {
    detail::check_index(index, size());
    return open_->reader;
  }

  template <class Side>
  Side unpacked_side(const detail::Parts<detail::PackedPart>& stored, const ReadContext& context) const {
    Side side{};
    std::size_t position = 0;
    detail::for_each_part(side, [&]<class Part>(Part& part) { part = unpacked<Part>(stored[position++], context); });
    return side;
  }

  template <class Part>
  Part unpacked(const detail::PackedPart& part, const ReadContext& context) const {
    using T = detail::ElementOf<Part>;
    const Shape shape = detail::is_tensor<Part> ? part.shape : Shape();
    Tensor<T> values =
        detail::decode_numbers<T, T>(part.values, shape, std::endian::little, open_->file.path(), context.recycler);
    if constexpr (detail::is_tensor<Part>) {
      return values;
    } else {
      const T value = values[0];
      context.recycle(values);
      return value;
    }
  }

  std::shared_ptr<const Open> open_;
};

/// Writes every sample of a datastore or a stream to one file, with its name and group and the class
/// names, and gives that file as a datastore. An earlier file is replaced only once the new one is whole.
template <class D>
auto pack(const D& data, const std::filesystem::path& file) {
  if constexpr (detail::require_mini_batchable<D>()) {
    using In = decltype(ItemOf<D>::input);
    using Target = decltype(ItemOf<D>::target);
    detail::PackWriter writer(file, {detail::side_type<In>(), detail::side_type<Target>(), class_names_of(data)});
    detail::read_all(data, [&](std::size_t index, const ItemOf<D>& sample) {
      std::size_t group = index;
      if constexpr (Indexed<D>) group = sample_group(data, index);
      writer.add({sample_name(data, index), group, detail::packed(sample.input), detail::packed(sample.target)});
    });
    writer.commit();
    return Pack<In, Target>(file);
  }
}

}  // namespace millrace
