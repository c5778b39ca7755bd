// Trains a small transformer to predict the next character of a text, and lets it write some text of its own.

#include "flags/language_model.hpp"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <iostream>
#include <millrace/millrace.hpp>
#include <span>
#include <string>
#include <vector>

#include "common/texts.hpp"

namespace mr = millrace;

namespace {

constexpr std::size_t context = 64;

// The network has 4 blocks of width 128, with 4 heads each. The number of ids is that of the class names.
using Net = mr::GPT<mr::dynamic, context, 128, 4, 4>;

/// The passages of a text that start every `stride` characters. Each step's target is the character after it.
struct Passages {
  std::span<const int> ids;
  std::size_t stride;
  const std::vector<std::string>* alphabet;

  std::size_t size() const { return ids.size() <= context + 1 ? 1 : (ids.size() - context - 2) / stride + 2; }
  std::vector<std::string> class_names() const { return *alphabet; }

  mr::Sample<mr::Tensor<int>, mr::Tensor<int>> read(std::size_t index) const {
    const std::size_t start = index * stride;
    const std::size_t length = std::min(context, ids.size() - 1 - start);
    return {mr::Tensor<int>({length, 1}, ids.subspan(start, length)),
            mr::Tensor<int>({length}, ids.subspan(start + 1, length))};
  }
};

/// Draws an id by the softmax of its score. It adds Gumbel noise to the scores, and takes the largest.
int draw(std::span<const float> scores, mr::Random& random) {
  constexpr double temperature = 0.8;
  std::vector<double> noisy(scores.begin(), scores.end());
  for (double& score : noisy) score = score / temperature - std::log(-std::log(random.uniform()));
  return static_cast<int>(std::max_element(noisy.begin(), noisy.end()) - noisy.begin());
}

/// The predictor keeps the keys and values of the earlier steps, so each character costs one step. When it runs out of
/// positions, it starts again from the latest half of them.
void write_sample(auto& model, int first, const Flags& flags) {
  mr::StreamingPredictor predictor(model);
  mr::Random random(flags.seed);
  std::vector<int> written{first};
  while (written.size() <= flags.sample) {
    if (predictor.steps() == context) {
      predictor.reset();
      for (const int id : std::span(written).last(context / 2).first(context / 2 - 1)) predictor.step(id);
    }
    written.push_back(draw(predictor.step(written.back()), random));
    const std::string& character = model.class_names()[static_cast<std::size_t>(written.back())];
    std::cout << (character == "\n" ? character : mr::printable(character));
  }
  std::cout << "\n\n";
}

void run(const Flags& flags) {
  mr::Characters text = mr::read_characters(flags.files[0], flags.encoding);
  const std::span<const int> ids = text.ids;
  if (ids.size() < 2 * context || text.alphabet.size() < 2) {
    throw mr::FileError(flags.files[0], "it has " + std::to_string(ids.size()) + " characters of " +
                                            std::to_string(text.alphabet.size()) + " kind(s), but training needs " +
                                            std::to_string(2 * context) + " of 2 kinds");
  }
  const std::vector<int> validation_ids = example::read_in_alphabet(flags.validate, flags.encoding, text.alphabet);
  const std::vector<int> test_ids = example::read_in_alphabet(flags.test, flags.encoding, text.alphabet);
  const std::size_t split = validation_ids.empty() ? ids.size() * 9 / 10 : ids.size();
  const Passages training{ids.first(split), 1, &text.alphabet};
  const Passages validation{validation_ids.empty() ? ids.subspan(split) : validation_ids, context, &text.alphabet};
  const mr::Index steps_in_epoch = (std::ssize(training) - 1) / flags.batch_size + 1;

  flags.on_device([&]<class Backend>(const Backend& device) {
    mr::Model<mr::Input<mr::dynamic, 1>, Net, Backend> model({.seed = flags.seed, .class_names = text.alphabet},
                                                             device);
    const mr::History history = mr::train(
        model, training, mr::CrossEntropy{},
        mr::AdamW{.learning_rate = flags.learning_rate, .beta2 = 0.99, .weight_decay = 0.1},
        flags.with_loading({.epochs = flags.steps / steps_in_epoch + 1,
                            .batch_size = flags.batch_size,
                            .schedule = mr::warm_up_schedule(100, mr::cosine_schedule(0.1)),
                            .clipping = mr::clip_global_norm(1),
                            .max_steps = flags.steps}),
        mr::validate_on(validation, {.every_steps = flags.patience ? example::twentieth_of(flags.steps) : 500}),
        flags.callbacks(validation), flags.parallel());
    flags.finish<int>(model, history, {.lengths = true});
    write_sample(model, ids.front(), flags);

    const auto loss_on = [&](const Passages& passages) {
      return mr::evaluate(model, passages, mr::CrossEntropy{}, {flags.batch_size}).loss;
    };
    std::cout << "characters=" << ids.size() << " alphabet=" << text.alphabet.size()
              << " validation_loss=" << loss_on(validation);
    if (!test_ids.empty()) std::cout << " test_loss=" << loss_on({test_ids, context, &text.alphabet});
    std::cout << '\n';
  });
}

}  // namespace

int main(int count, char** arguments) { return example::run<Flags, run>(count, arguments); }
