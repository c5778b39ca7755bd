// The compiled part of core/, io/ and data/.
#include <millrace/core/checksum.ipp>
#include <millrace/core/core_budget.ipp>
#include <millrace/core/error.ipp>
#include <millrace/core/host_memory.ipp>
#include <millrace/core/names.ipp>
#include <millrace/core/os/cores.ipp>
#include <millrace/core/os/encoding.ipp>
#include <millrace/core/os/files.ipp>
#include <millrace/core/os/input_file.ipp>
#include <millrace/core/os/lock.ipp>
#include <millrace/core/os/mapped_file.ipp>
#include <millrace/core/os/signals.ipp>
#include <millrace/core/os/system.ipp>
#include <millrace/core/os/terminal.ipp>
#include <millrace/core/printable.ipp>
#include <millrace/core/recycler.ipp>
#include <millrace/core/shape.ipp>
#include <millrace/core/simd/instruction_set.ipp>
#include <millrace/core/table.ipp>
#include <millrace/core/tensor_storage.ipp>
#include <millrace/core/text.ipp>
#include <millrace/core/thread_pool.ipp>
#include <millrace/core/utf8.ipp>
#include <millrace/core/warning.ipp>
#include <millrace/data.hpp>
#include <millrace/data/batch.ipp>
#include <millrace/data/batch_source.ipp>
#include <millrace/data/check.ipp>
#include <millrace/data/check_partitions.ipp>
#include <millrace/data/class_map.ipp>
#include <millrace/data/collator.ipp>
#include <millrace/data/length_groups.ipp>
#include <millrace/data/loader_options.ipp>
#include <millrace/data/on_device/device_chain.ipp>
#include <millrace/data/pictures/display.ipp>
#include <millrace/data/pictures/lettering.ipp>
#include <millrace/data/read_all.ipp>
#include <millrace/data/sources/extensions.ipp>
#include <millrace/data/sources/file_list.ipp>
#include <millrace/data/sources/file_pairs.ipp>
#include <millrace/data/sources/file_table_rows.ipp>
#include <millrace/data/sources/label_list.ipp>
#include <millrace/data/sources/labelled_files.ipp>
#include <millrace/data/sources/sequence_table_rows.ipp>
#include <millrace/data/sources/table_rows.ipp>
#include <millrace/data/stage_clock.ipp>
#include <millrace/data/transforms/augment.ipp>
#include <millrace/data/transforms/jitter.ipp>
#include <millrace/data/transforms/operation.ipp>
#include <millrace/data/transforms/resize.ipp>
#include <millrace/data/views/balance.ipp>
#include <millrace/data/views/labels.ipp>
#include <millrace/data/views/pixel_counts.ipp>
#include <millrace/data/views/split.ipp>
#include <millrace/data/views/stratify.ipp>
#include <millrace/data/views/subset.ipp>
#include <millrace/data/views/weighted.ipp>
#include <millrace/io/characters.ipp>
#include <millrace/io/csv.ipp>
#include <millrace/io/element_type.ipp>
#include <millrace/io/idx.ipp>
#include <millrace/io/image/bmp.ipp>
#include <millrace/io/image/other_formats.ipp>
#include <millrace/io/image/pnm.ipp>
#include <millrace/io/json.ipp>
#include <millrace/io/npy.ipp>
#include <millrace/io/pack_format.ipp>
#include <millrace/io/safetensors.ipp>
#include <millrace/io/tensor_file.ipp>
#include <millrace/io/write_csv.ipp>

namespace millrace::detail {

template void append_erased<char>(std::string&, const void*);
template void append_erased<int>(std::string&, const void*);
template void append_erased<long>(std::string&, const void*);
template void append_erased<unsigned long>(std::string&, const void*);
template void append_erased<double>(std::string&, const void*);
template void append_erased<const char*>(std::string&, const void*);
template void append_erased<std::string>(std::string&, const void*);
template void append_erased<std::string_view>(std::string&, const void*);
template void append_erased<std::filesystem::path>(std::string&, const void*);
template void raise<Error>(std::initializer_list<Piece>);
template void raise<ShapeError>(std::initializer_list<Piece>);
template void raise<DataError>(std::initializer_list<Piece>);
template void raise<DeviceError>(std::initializer_list<Piece>);
template void append_erased<Shape>(std::string&, const void*);
template void append_erased<Extent>(std::string&, const void*);
template void Pixels<std::uint8_t>::copy_to(std::uint8_t*, Index) const;
template void Pixels<float>::copy_to(float*, Index) const;
template Tensor<std::uint8_t> with_channels(Tensor<std::uint8_t>, Index, Recycler*);
template Tensor<float> with_channels(Tensor<float>, Index, Recycler*);
template Tensor<std::uint8_t> with_axes(const Tensor<std::uint8_t>&, const Shape&, Recycler*);
template Tensor<float> with_axes(const Tensor<float>&, const Shape&, Recycler*);
template Tensor<std::uint8_t> resampled(const Voxels<std::uint8_t>&, Index, Index, Index, Interpolation, bool,
                                        Recycler*);
template Tensor<float> resampled(const Voxels<float>&, Index, Index, Index, Interpolation, bool, Recycler*);
template Tensor<std::uint8_t> Augmentation::operator()(const Tensor<std::uint8_t>&, Role, const ReadContext&) const;
template Tensor<float> Augmentation::operator()(const Tensor<float>&, Role, const ReadContext&) const;
template void mix_colours(Tensor<std::uint8_t>&, const ColourMatrix&);
template void mix_colours(Tensor<float>&, const ColourMatrix&);
template Tensor<std::uint8_t> Cutting::cut(const Voxels<std::uint8_t>&, Role, const ReadContext&) const;
template Tensor<float> Cutting::cut(const Voxels<float>&, Role, const ReadContext&) const;
template Picture picture_of_image(const Tensor<std::uint8_t>&);
template Picture picture_of_image(const Tensor<float>&);

}  // namespace millrace::detail

extern "C" {
__thread char millrace_cannot_mix_header_only_and_compiled_files = 0;  // See core/linkage.hpp.
}
