// What only the double can see: who waits for whom, and what crosses the bus.

#include <sstream>

#include "cuda/double/steady_steps.hpp"
#include "suites/queued.hpp"

namespace cuda_sequencing_tests {

namespace {

using fake::machine;

/// Whether a run on this machine ends as it should.
bool trains_rightly(const fake::Machine& start) {
  static const auto wanted = test::state_of(suite::trained_on(fake::Cuda()));
  const fake::Scene scene(start);
  bool right = false;
  try {
    right = test::state_of(suite::trained_on(fake::Cuda())) == wanted;
  } catch (const mr::DivergenceError&) {  // it read memory that was never written
    right = false;
  }
  return std::exchange(machine().violations, {}).empty() && right;
}

/// Whether many uploads in a row, with nothing else to hold the host back, all arrive.
bool uploads_rightly(const fake::Machine& start) {
  const fake::Scene scene(start);
  const fake::Cuda card;
  const mr::Tensor<float> sent = test::noise({100, 3000});
  mr::Buffer<float, fake::Cuda> buffer(card);
  buffer.reserve(300'000);
  for (mr::Index row = 0; row < 100; ++row) card.upload(buffer.data() + 3000 * row, sent.data() + 3000 * row, 12'000);
  for (mr::Index i = 0; i < 200; ++i) card.upload(buffer.data() + i, sent.data() + i, 4);
  const bool right = mr::download<float>(card, {buffer.data(), sent.shape()}) == sent;
  return std::exchange(machine().violations, {}).empty() && right;
}

/// A layer that in each step reads a value back, or asks for the stream. No graph could hold either.
template <bool Reads>
struct Peek {
  static std::string name() { return "Peek"; }

  template <class T, mr::Backend B>
  struct Bound {
    explicit Bound(mr::LayerSetup& setup) : size(setup.input.elements()) {}
    void forward(const mr::ForwardPass<T, B>& pass) const {
      CHECK((Reads ? std::isfinite(mr::download<T>(pass.backend, {pass.input, {1}})[0])
                   : pass.backend.stream() != nullptr));
      mr::detail::copy(pass.backend, pass.input, pass.output, pass.batch * size);
    }
    void backward(const mr::BackwardPass<T, B>& pass) const {
      mr::detail::copy(pass.backend, pass.output_gradient, pass.input_gradient, pass.batch * size);
    }

    mr::Index size;
  };
};

}  // namespace

TEST_CASE("results do not depend on when the copy stream runs") {
  for (const bool ahead : {false, true}) {
    CHECK(trains_rightly({.copies_run_ahead = ahead}));
    CHECK(uploads_rightly({.copies_run_ahead = ahead}));
  }
}

TEST_CASE("the double notices each event wait that is taken away") {
  CHECK_FALSE(trains_rightly({.ignored = fake::Wait::compute_for_copy}));
  CHECK_FALSE(uploads_rightly({.ignored = fake::Wait::host_for_copy}));
  CHECK_FALSE(uploads_rightly({.copies_run_ahead = true, .ignored = fake::Wait::copy_for_compute}));
}

TEST_CASE("a steady step is one graph, behind the host, fed with bytes") {
  for (const bool resident : {false, true}) {
    const fake::Scene scene;
    fake::SteadySteps watch;
    suite::SmallModel<fake::Cuda> model;
    mr::train(model, test::tinted_images(200), mr::CrossEntropy{}, mr::SGD{},
              {.batch_size = 8, .progress = mr::Progress::silent, .keep_on_device = resident}, watch);
    watch.check_graphs(20);
    CHECK(watch.last.most_behind >= 3);
    CHECK(watch.uploaded() / 20 < (resident ? 0 : 8 * 24 * 28 * 3) + 128);
  }
}

TEST_CASE_TEMPLATE("a step that waits for the card, or has kernels of its own, is never captured", Layer, Peek<true>,
                   Peek<false>) {
  const fake::Scene scene;
  mr::Model<mr::Input<3>, mr::Sequential<mr::Dense<2>, Layer>, fake::Cuda> model;
  mr::Trainer trainer(model, mr::MSE{}, mr::SGD{});
  for (int step = 0; step < 6; ++step) trainer.step(test::noise({4, 3}), test::noise({4, 2}));
  CHECK(machine().graphs_launched == 0);
}

TEST_CASE("a random view cannot be kept on the card") {
  const fake::Scene scene;
  suite::SmallModel<fake::Cuda> model;
  const auto data = test::tinted_images(4) | mr::transform_input([](auto image, mr::Random&) { return image; });
  CHECK_FAILS(mr::DataError, "cannot take a stream or a random view",
              mr::train(model, data, mr::CrossEntropy{}, mr::SGD{}, {.keep_on_device = true}));
}

TEST_CASE("the report names the card, and the progress line shows how busy it is") {
  const fake::Scene scene({.cards = {{.watchdog = true}}});
  std::ostringstream lines;
  suite::SmallModel<fake::Cuda> model({}, fake::Cuda({.precision = mr::Precision::bf16}));
  mr::train(model, test::tinted_images(16), mr::CrossEntropy{}, mr::SGD{},
            {.loader_threads = 2, .progress = mr::Progress::silent}, mr::ProgressPrinter(lines));
  for (const char* part : {"device: Pretend H100 (0000:01:00.0), bf16", "KiB planned, ", "MiB free", "2 loader",
                           "note: a display watchdog", "  GPU ", "% 32."}) {
    CHECK(doctest::String(lines.str().c_str()) == doctest::Contains(part));
  }
}

}  // namespace cuda_sequencing_tests
