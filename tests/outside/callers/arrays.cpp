// Calls matio, HDF5 and libzip. The argument is the folder of the files.
#include <millrace/arrays.hpp>

int main(int /*count*/, char** arguments) {
  const std::filesystem::path given = arguments[1];
  const millrace::Tensor<int> wanted({2, 3}, {0, 1, 2, 3, 4, 5});
  const bool is_right = millrace::read_mat<int>(given / "arrays.mat", "trial.x") == wanted &&
                        millrace::read_hdf5<int>(given / "arrays.h5", "x") == wanted &&
                        millrace::read_npz<int>(given / "arrays.npz", "x") == wanted;
  return is_right ? 0 : 1;
}
