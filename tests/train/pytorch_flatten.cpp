#include <algorithm>
#include <cmath>
#include <millrace/millrace.hpp>

#include "support/scratch_folder.hpp"
#include "support/state_dict.hpp"
#include "support/warnings.hpp"

// Each network is worked out here as PyTorch would run it, channels first, from a state dict of random numbers.
namespace pytorch_flatten_tests {

using namespace mr;  // NOLINT(*-using-namespace): these tests are lists of layers

namespace {

using Values = Tensor<float>;

class Torch {
 public:
  Values flatten() const {
    Values flat({12});
    for (Index pixel = 0; pixel < 4; ++pixel) {
      for (Index channel = 0; channel < 3; ++channel) flat[channel * 4 + pixel] = image[pixel * 3 + channel];
    }
    return flat;
  }

  Values linear(const std::string& module, const Values& x, Index outputs) {
    const Values& weight = draw(module + ".weight", {outputs, x.size()});
    Values y = draw(module + ".bias", {outputs});
    for (std::size_t i = 0; i < weight.size(); ++i) y[i / x.size()] += weight[i] * x[i % x.size()];
    return y;
  }

  Values batch_norm(const std::string& module, Values x) {
    const Values& weight = draw(module + ".weight", x.shape());
    const Values& bias = draw(module + ".bias", x.shape());
    const Values& mean = draw(module + ".running_mean", x.shape());
    Values& variance = draw(module + ".running_var", x.shape());
    for (std::size_t i = 0; i < x.size(); ++i) {
      variance[i] += 2;
      x[i] = (x[i] - mean[i]) / std::sqrt(variance[i] + 1e-5F) * weight[i] + bias[i];
    }
    return x;
  }

  /// Checks that the import gives `output`, and that the export gives the state dict back.
  template <class Net>
  void check(const Values& output, const PyTorchOptions& options = {}) const {
    const test::ScratchFolder folder;
    Model<Input<2, 2, 3>, Net, Cpu> model;
    CHECK_SILENT(load_pytorch(model, test::write_state_dict(folder / "in", state_), options));
    CHECK(test::error_of(predict(model, image), output) < 1e-6);
    save_pytorch(model, folder / "out", options);
    for (const auto& [name, values] : state_) CHECK(TensorFile(folder / "out").read(name) == values);
  }

  Values image = test::noise({2, 2, 3});

 private:
  Values& draw(const std::string& name, const Shape& shape) { return state_[name] = test::noise(shape, random_); }

  Random random_{1};
  test::StateDict state_;
};

Values relu(Values x) {
  for (float& value : x) value = std::max(value, 0.0F);
  return x;
}

Values sum(Values a, const Values& b) {
  for (std::size_t i = 0; i < a.size(); ++i) a[i] += b[i];
  return a;
}

using Body = Sequential<Dense<5>, ReLU, Dense<12>>;

Values body(Torch& torch, const std::string& prefix, const Values& x) {
  return torch.linear(prefix + ".2", relu(torch.linear(prefix + ".0", x, 5)), 12);
}

}  // namespace

TEST_CASE("a flattened image keeps PyTorch's result through both branches of a residual") {
  Torch torch;
  const Values x = torch.flatten();
  torch.check<Sequential<Flatten, Residual<Body, Dense<12>>>>(
      sum(body(torch, "1.body", x), torch.linear("1.skip.0", x, 12)));
}

TEST_CASE("a dense layer whose output is added to a flattened image writes in that image's order") {
  Torch torch;
  Values x = torch.flatten();
  x = sum(torch.batch_norm("1.body.3", body(torch, "1.body", x)), x);
  x = torch.batch_norm("2", x);
  x = sum(body(torch, "3.body", x), x);
  torch.check<Sequential<Flatten, Residual<Sequential<Body, BatchNorm>>, BatchNorm, Residual<Body>, Dense<2>>>(
      torch.linear("4", x, 2));
}

TEST_CASE("a flattening inside a residual's branches reaches the layers after the residual") {
  Torch torch;
  const Values x = sum(torch.linear("0.body.1", torch.flatten(), 12), torch.flatten());
  torch.check<Sequential<Residual<Sequential<Flatten, Dense<12>>, Flatten>, Dense<2>>>(torch.linear("1", x, 2));
}

TEST_CASE("a PyTorch model that flattens with its channels last has its weights taken in that order") {
  Torch torch;
  Values x = torch.image;
  x.reshape({12});
  torch.check<Sequential<Flatten, Dense<2>>>(torch.linear("1", x, 2), {.flatten_channels_last = true});
}

TEST_CASE("a network that no order of the weights can match is refused, or warned of") {
  const test::ScratchFolder folder;
  const Model<Input<2, 2, 4>, Residual<Flatten, Sequential<Conv2d<16, 1>, GlobalAveragePool>>, Cpu> mixed;
  CHECK_FAILS(Error, "layer 0, Residual, joins values that PyTorch flattens in different orders",
              save_pytorch(mixed, folder / "state"));
  CHECK_SILENT(save_pytorch(mixed, folder / "state", {.flatten_channels_last = true}));

  const Model<Input<2, 2, 4>, Sequential<Flatten, GroupNorm<2>>, Cpu> grouped;
  CHECK_WARNS("[weights-flatten-order] layer 1, GroupNorm", save_pytorch(grouped, folder / "state"));
  CHECK_SILENT(save_pytorch(grouped, folder / "state", {.flatten_channels_last = true}));
}

}  // namespace pytorch_flatten_tests
