// Calls nifti_clib and zlib, and the three codecs of millrace::image. The argument is the folder of the files.
#include <millrace/image.hpp>
#include <millrace/volume.hpp>

int main(int /*count*/, char** arguments) {
  const auto scan = millrace::read_volume<std::uint8_t>(std::filesystem::path(arguments[1]) / "scans/case.nii.gz");
  millrace::write_volume(scan, "scan.tif");
  const millrace::Tensor<std::uint8_t> last({3, 4, 1}, std::span(scan.voxels).last(12));
  millrace::write_png(last, "slice.png");
  millrace::write_jpeg(last, "slice.jpg");
  const bool is_right =
      scan.orientation == "RAS" && last(2, 3, 0) == 23 && millrace::read_image("scan.tif", {.page = 1}) == last &&
      millrace::read_image("slice.png") == last && millrace::read_image("slice.jpg").shape() == last.shape();
  return is_right ? 0 : 1;
}
