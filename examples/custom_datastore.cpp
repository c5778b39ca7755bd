// Two datastores of your own, each trained on one replica and on four. Neither has a line of threading.
// The task: tell from a patch of a fabric whether its stripes run across or down.

#include "flags/custom_datastore.hpp"

#include <cmath>
#include <iostream>
#include <millrace/millrace.hpp>

#include "common/csv_samples.hpp"

namespace mr = millrace;

namespace {

constexpr int side = 8;
using Patch = mr::Sample<mr::Tensor<float>, int>;

// This stands for whatever you read from a disk or an instrument. Odd fabrics are striped across, even ones down.
float fabric_pixel(std::size_t fabric, std::size_t y, std::size_t x) {
  const auto along = static_cast<double>(fabric % 2 == 1 ? y : x);
  return static_cast<float>(std::sin(along * (0.8 + 0.05 * static_cast<double>(fabric))) +
                            mr::Random(fabric).branch(y).branch(x).normal(0, 0.5));
}

Patch cut_patch(std::size_t fabric, std::size_t top, std::size_t left) {
  mr::Tensor<float> pixels({side, side, 1});
  for (std::size_t i = 0; i < pixels.size(); ++i) pixels[i] = fabric_pixel(fabric, top + i / side, left + i % side);
  return {std::move(pixels), static_cast<int>(fabric % 2)};
}

// 1. If you can fetch sample `i`, write `size` and `read`. That is all: shuffling, background loading and sharing a
// batch among replicas are only choices of indices, and the library makes them.
struct PatchStore {
  static constexpr std::size_t grid = 8;  // patches along each side of a fabric
  std::size_t fabrics;

  std::size_t size() const { return fabrics * grid * grid; }

  // It is const because several threads call it at once. So keep no cursor, and no shared random generator.
  static Patch read(std::size_t index) {
    return cut_patch(group(index), index / grid % grid * side, index % grid * side);
  }

  // Optional: patches of one fabric stay on one side of a split, or the validation would flatter the model.
  static std::size_t group(std::size_t index) { return index / (grid * grid); }
};

static_assert(mr::MiniBatchable<PatchStore> && mr::Shuffleable<PatchStore> && mr::Partitionable<PatchStore>);

// 2. If samples come only in order, write a stream: `open` gives a reader, whose `next` is empty at the end.
struct Looms {
  static constexpr std::size_t looms = 14;
  std::size_t first = 0;  // this stream has the looms first, first + stride, ...
  std::size_t stride = 1;

  struct Reader {
    std::optional<Patch> next() {
      if (row == 40 + 3 * loom) {  // the rolls differ in length, and so may the partitions
        loom += stride;
        row = 0;
      }
      if (loom >= looms) return std::nullopt;
      return cut_patch(loom, side * row++, 0);
    }

    std::size_t loom;
    std::size_t stride;
    std::size_t row = 0;
  };

  Reader open() const { return {first, stride}; }

  // Only you know how to divide a stream. The parts must not meet, and together they must be the whole.
  Looms partition(std::size_t part, std::size_t parts) const { return {first + part * stride, stride * parts}; }
};

static_assert(mr::Partitionable<Looms>);

using Net = mr::Sequential<mr::Conv2d<8, 3>, mr::ReLU, mr::GlobalAveragePool, mr::Dense<2>>;

using Patches = example::Samples<Patch>;

/// The accuracy on `test` after training on some replicas.
template <class Backend>
double accuracy_after(const auto& fit, const Patches& validation, const Patches& test, const Backend& device,
                      int replicas, const Flags& flags) {
  mr::Model<mr::Input<side, side, 1>, Net, Backend> model({.seed = flags.seed}, device);
  const mr::History history = mr::train(model, fit, mr::CrossEntropy{}, mr::Adam{.learning_rate = flags.learning_rate},
                                        flags.with_loading({.epochs = flags.epochs}), mr::validate_on(validation),
                                        flags.early_stop(), example::with_best_link(mr::replicas(replicas)));
  flags.finish<float>(model, history);
  return mr::evaluate(model, test, mr::CrossEntropy{}).accuracy.value_or(0);
}

void run(const Flags& flags) {
  // This reads the stream whole and in parts, and tells if the parts overlap or drop samples.
  if (const mr::DatastoreReport report = mr::check_datastore(Looms{}); !report) {
    std::cerr << report;
    throw mr::DataError("the stream has faults");
  }
  const auto parts = mr::split(PatchStore{20}, 0.75);
  const Patches validation = example::csv_samples_or(flags.validate, parts.second);
  const Patches test = example::csv_samples_or(flags.test, validation);
  const auto stream = Looms{} | mr::buffered_shuffle(256);

  flags.on_device([&](const auto& device) {
    std::string results;
    for (const int replicas : {1, flags.replicas}) {
      const std::string label = '_' + std::to_string(replicas) + '=';
      results +=
          " patches" + label + std::to_string(accuracy_after(parts.first, validation, test, device, replicas, flags));
      results += " stream" + label + std::to_string(accuracy_after(stream, validation, test, device, replicas, flags));
    }
    std::cout << results.substr(1) << '\n';
  });
}

}  // namespace

int main(int count, char** arguments) { return example::run<Flags, run>(count, arguments); }
