#pragma once

// Datastores, views, transforms, the loader and the file formats, with no network.
#include <millrace/core/requirements.hpp>

// IWYU pragma: begin_exports
#include <millrace/core/stack.hpp>
#include <millrace/core/warning.hpp>
#include <millrace/data/check.hpp>
#include <millrace/data/loader.hpp>
#include <millrace/data/pictures/contact_sheet.hpp>
#include <millrace/data/pictures/overlay.hpp>
#include <millrace/data/sources/arrays.hpp>
#include <millrace/data/sources/file_folder.hpp>
#include <millrace/data/sources/file_table.hpp>
#include <millrace/data/sources/idx_files.hpp>
#include <millrace/data/sources/pack.hpp>
#include <millrace/data/sources/record_file.hpp>
#include <millrace/data/sources/sequence_table.hpp>
#include <millrace/data/transforms/augment.hpp>
#include <millrace/data/transforms/crop.hpp>
#include <millrace/data/transforms/intensity.hpp>
#include <millrace/data/transforms/resize.hpp>
#include <millrace/data/transforms/restoration.hpp>
#include <millrace/data/transforms/values.hpp>
#include <millrace/data/views/balance.hpp>
#include <millrace/data/views/cache.hpp>
#include <millrace/data/views/combine.hpp>
#include <millrace/data/views/concatenate.hpp>
#include <millrace/data/views/labels.hpp>
#include <millrace/data/views/partition.hpp>
#include <millrace/data/views/patches.hpp>
#include <millrace/data/views/pixel_counts.hpp>
#include <millrace/data/views/serial.hpp>
#include <millrace/data/views/shuffle.hpp>
#include <millrace/data/views/sliding_windows.hpp>
#include <millrace/data/views/split.hpp>
#include <millrace/data/views/stratify.hpp>
#include <millrace/data/views/subset.hpp>
#include <millrace/data/views/transform.hpp>
#include <millrace/data/views/weighted.hpp>
#include <millrace/data/views/zip.hpp>
#include <millrace/io/characters.hpp>
#include <millrace/io/csv.hpp>
#include <millrace/io/npy.hpp>
#include <millrace/io/raw.hpp>
#include <millrace/io/tensor_file.hpp>
#include <millrace/io/write_csv.hpp>
// IWYU pragma: end_exports
