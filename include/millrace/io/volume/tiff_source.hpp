#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <millrace/core/os/input_file.hpp>
#include <millrace/io/image/tiff_page.hpp>
#include <millrace/io/volume/stack_layout.hpp>
#include <millrace/io/volume/voxel_source.hpp>
#include <set>
#include <string>
#include <utility>
#include <vector>

namespace millrace::detail {

/// A TIFF whose pages are the slices and channels of a volume. It is decoded one page at a time.
class TiffSource : public VoxelSource {
 public:
  TiffSource(std::filesystem::path file, const VolumeOptions& options)
      : file_(std::move(file)), options_{.indices = options.indices, .max_bytes = options.max_bytes} {
    find_full_pages();
    go_to(0);
    const std::string description(tiff_.description());
    page_ = tiff_.page_shape();
    job_.check_size(page_[0], page_[1], page_[2]);
    axes_ = stack_axes(description, page_, std::ssize(offsets_));
    order_pages(description);

    // In ImageJ and OME, a palette only says how to show the values.
    options_.indices = options_.indices || is_imagej(description) || is_ome(description);
    const auto colours = tiff_.field<std::uint16_t>(TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
    if (colours >= PHOTOMETRIC_SEPARATED || (colours == PHOTOMETRIC_PALETTE && !options_.indices)) page_[2] = 3;

    depth_axis_ = depth_axis(axes_, file_);
    const Index depth = depth_axis_ < axes_.extents.size() ? axes_.extents[depth_axis_] : 1;
    geometry.shape = {depth, page_[0], page_[1], std::ssize(pages_) / depth * page_[2]};
    if (axes_.array && stored_size(*axes_.array, 1) != stored_size(geometry.shape, 1)) refuse_pages();
    if (axes_.array) geometry.shape = *axes_.array;
    read_stack_spacing(tiff_, geometry);
  }

  void read(TakeRun take) override {
    for (std::size_t plane = 0; plane < pages_.size(); ++plane) {
      go_to(pages_[plane]);
      const StoredImage image = TiffPage(tiff_, job_).decode(options_.indices);
      if (image.shape() != page_) {
        fail_file(file_, "its pages cannot be one volume, because one is ", page_, " and another ", image.shape(),
                  "; save the stack alone");
      }
      VoxelRun run = place_of(to_index(plane));
      run.type = image.type;
      run.values = image.bytes.data();
      take(run);
    }
  }

 private:
  void find_full_pages() {
    do {
      if (!tiff_.is_reduced()) offsets_.push_back(TIFFCurrentDirOffset(tiff_.get()));
      if (TIFFLastDirectory(tiff_.get()) != 0) {
        if (tiff_.is_link_cut_off()) break;
        if (offsets_.empty()) fail_file(file_, "it holds only reduced copies of an image");
        return;
      }
    } while (TIFFReadDirectory(tiff_.get()) != 0);
    fail_file(file_, "it is cut short or damaged after page ", offsets_.size(), "; copy the file again");
  }

  void go_to(Index page) { tiff_.go_to(offsets_[to_size(page)]); }

  [[noreturn]] void refuse_pages() const {
    fail_file(file_, "its description speaks of other pages than the ", offsets_.size(), " that it has; if it is ",
              "whole, save the stack again as one file, with a page for each slice");
  }

  void order_pages(const std::string& description) {
    const Index count = std::ssize(offsets_);
    Index planes = 1;
    for (const Index extent : axes_.extents) {
      if (extent < 1 || extent > count / planes) refuse_pages();
      planes *= extent;
    }
    if (planes == 1 && is_tifffile(description)) {  // slices that were appended one by one
      axes_ = {"Z", {count}, axes_.array};
      planes = count;
    }
    pages_ = pages_of_planes(description, axes_, planes);
    const std::set<Index> distinct(pages_.begin(), pages_.end());
    if (distinct.size() < pages_.size() || *distinct.rbegin() >= count) refuse_pages();
    if (planes == count) return;
    warn_file("tiff-pages", file_, "it has ", count, " pages, and only the ", planes,
              " of its first stack are read; save each stack in a file of its own");
  }

  VoxelRun place_of(Index plane) const {
    const Index pixels = page_[0] * page_[1];
    if (axes_.array)
      return {.count = pixels, .channels = page_[2], .first = plane * page_.elements(), .channel_step = pixels};
    Index inner = 1;  // the planes from one slice to the next
    for (std::size_t i = 0; i < axes_.extents.size(); ++i) inner *= i > depth_axis_ ? axes_.extents[i] : 1;
    const Index depth = geometry.shape[0];
    const Index channels = geometry.shape[3];
    const Index channel = (plane / inner / depth * inner + plane % inner) * page_[2];
    return {.count = pixels,
            .channels = page_[2],
            .first = plane / inner % depth * pixels * channels + channel,
            .voxel_step = channels};
  }

  std::filesystem::path file_;
  os::InputFile input_{file_};
  ImageOptions options_;
  Decoding job_{{}, file_, options_};
  TiffFile tiff_{job_, &input_};
  std::vector<toff_t> offsets_;  // of the full-size pages
  std::vector<Index> pages_;     // of the planes
  Shape page_;                   // height x width x channels, when decoded
  StackAxes axes_;
  std::size_t depth_axis_ = 0;
};

}  // namespace millrace::detail
