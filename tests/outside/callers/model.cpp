// Runs a model, and calls zlib, protozero and MPI. The argument is the folder of the files.
#include <millrace/gzip.hpp>
#include <millrace/interop.hpp>
#include <millrace/mpi.hpp>
#include <millrace/predict.hpp>

int main(int /*count*/, char** arguments) {
  const millrace::Mpi world;
  millrace::Model<millrace::Input<1>, millrace::Dense<1>, millrace::Cpu> model;
  model.parameters().write("0.weight", millrace::Tensor<float>({1, 1}, 3));
  millrace::save_onnx<float>(model, "model.onnx");
  const auto nifti = millrace::read_gzip(std::filesystem::path(arguments[1]) / "scans/case.nii.gz");
  const bool is_right = millrace::predict(model, millrace::Tensor<float>({1}, 2))[0] == 6 && world.size() == 1 &&
                        nifti.size() == 400 && std::filesystem::file_size("model.onnx") > 100;
  return is_right ? 0 : 1;
}
