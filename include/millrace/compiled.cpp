// The library's heavy bodies, compiled once. The CMake target `millrace::compiled` builds this file. Without CMake,
// compile it with -O2, link it, and give -DMILLRACE_COMPILED to it and to every file that includes Millrace.
#if !defined(MILLRACE_COMPILED)
#error "millrace: compile this file, and every file that includes Millrace, with -DMILLRACE_COMPILED"
#endif

#include <millrace/millrace.hpp>

// core

// io
#include <millrace/core/names.ipp>
#include <millrace/core/os/encoding.ipp>
#include <millrace/data/sources/extensions.ipp>
#include <millrace/data/sources/file_list.ipp>
#include <millrace/data/sources/file_pairs.ipp>
#include <millrace/data/sources/label_list.ipp>
#include <millrace/data/sources/labelled_files.ipp>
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

// data

extern "C" {
thread_local char millrace_cannot_mix_header_only_and_compiled_files = 0;  // see core/linkage.hpp
}
