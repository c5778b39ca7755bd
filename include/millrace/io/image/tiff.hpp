#pragma once

#include <algorithm>
#include <cstdint>
#include <millrace/core/warning.hpp>
#include <millrace/io/image/tiff_layout.hpp>
#include <millrace/io/image/tiff_page.hpp>
#include <set>
#include <string>
#include <vector>

namespace millrace::detail {

/// Finds the pages of a TIFF that hold its image, and puts them together.
class TiffDecoder {
 public:
  explicit TiffDecoder(Decoding& job) : job_(job), file_(job) {}

  StoredImage decode() {
    if (job_.options.page) {
      go_to_page(*job_.options.page);
      return only_page();
    }
    find_full_pages();
    go_to(0);
    const PageLayout layout = chosen_layout();
    go_to(layout.pages[0]);
    return layout.pages.size() == 1 ? only_page() : assembled(layout);
  }

 private:
  void go_to_page(int page) {
    const Index count = TIFFNumberOfDirectories(file_.get());
    if (count == 1 && job_.is_target) return;
    if (page >= count) refuse_page(job_, count);
    file_.check(TIFFSetDirectory(file_.get(), static_cast<tdir_t>(page)) != 0);
  }

  void go_to(Index full_page) { file_.go_to(full_pages_[to_size(full_page)]); }

  void add_if_full() {
    if (!file_.is_reduced()) full_pages_.push_back(TIFFCurrentDirOffset(file_.get()));
  }

  void find_full_pages() {
    TIFF* tiff = file_.get();
    const toff_t first = TIFFCurrentDirOffset(tiff);
    const std::vector<toff_t> children = file_.child_pages();
    for (add_if_full(); TIFFLastDirectory(tiff) == 0; add_if_full()) {
      if (TIFFReadDirectory(tiff) != 0) continue;
      warn_file("tiff-pages", job_.file, "its later pages are damaged or cut off; set page to read one that is whole");
      break;
    }
    // Cameras and scanners hang the full image below its thumbnail.
    for (std::size_t i = 0; i < children.size() && full_pages_.empty(); ++i) {
      if (TIFFSetSubDirectory(tiff, children[i]) != 0) add_if_full();
    }
    if (!full_pages_.empty()) return;
    warn_file("tiff-pages", job_.file, "it holds only reduced copies of an image, and the first is read; set page");
    full_pages_.push_back(first);
  }

  PageLayout chosen_layout() const {
    const Index count = std::ssize(full_pages_);
    PageLayout layout = described_layout(file_.description(), file_.page_shape(), count);
    if (job_.options.all_pages && !layout.pages_are_rows && count > 1) return PageLayout::first(count);

    const std::set<Index> distinct(layout.pages.begin(), layout.pages.end());
    if (distinct.size() < layout.pages.size() || *distinct.rbegin() >= count || layout.described > count) {
      warn_file("tiff-pages", job_.file, "its description speaks of pages that it does not have, and only the first ",
                "page is read; set page to choose one");
      return {};
    }
    if (std::ssize(layout.pages) < count) {
      warn_file("tiff-pages", job_.file, "it has ", count, " pages, and only ",
                layout.pages.size() == 1 ? "the first is"
                                         : text("the ", layout.pages.size(), " channels of the first image are"),
                " read; set page to choose a page, or all_pages to read them all as channels");
    }
    return layout;
  }

  StoredImage only_page() {
    job_.orientation = file_.field<std::uint16_t>(TIFFTAG_ORIENTATION, 1);
    return TiffPage(file_, job_).decode(job_.options.indices);
  }

  /// A channel's palette only says how to show that channel, so it is not applied.
  StoredImage assembled(const PageLayout& layout) {
    job_.orientation = file_.field<std::uint16_t>(TIFFTAG_ORIENTATION, 1);
    const Index count = std::ssize(layout.pages);
    StoredImage page = TiffPage(file_, job_).decode(true);
    const Shape shape = page.shape();
    StoredImage image = layout.pages_are_rows ? job_.allocate(count, shape[0], shape[1], page.type)
                                              : job_.allocate(shape[0], shape[1], count * shape[2], page.type);
    // Each page adds a run of bytes to every pixel, or else one run that is a whole row.
    const Index run = layout.pages_are_rows ? to_index(page.bytes.size()) : page.bytes.shape()[2];
    for (Index i = 0; i < count; ++i) {
      if (i > 0) {
        give_to(job_.recycler, page.bytes);
        go_to(layout.pages[to_size(i)]);
        page = TiffPage(file_, job_).decode(true);
      }
      if (page.shape() != shape || page.type != image.type) {
        fail_file(job_.file, "its pages cannot be one image, because one is ", shape, " of ", image.type,
                  " and another ", page.shape(), " of ", page.type, "; set page to choose one");
      }
      for (Index at = 0; at < to_index(page.bytes.size()); at += run)
        std::copy_n(&page.bytes[at], run, &image.bytes[at * count + i * run]);
    }
    return image;
  }

  Decoding& job_;
  TiffFile file_;
  std::vector<toff_t> full_pages_;  // their offsets in the file
};

}  // namespace millrace::detail
