// Mistakes that must not compile, and what the compiler must say first. check.sh reads the comments.

#include <millrace/millrace.hpp>

using namespace millrace;  // NOLINT(*-using-namespace)

namespace {

struct Pipe {
  struct Reader {
    static std::optional<Sample<float, float>> next() { return {}; }
  };
  static Reader open() { return {}; }
};

template <class Net>
using OnImages = Model<Input<28, 28, 3>, Net, Cpu>;
using Line = Model<Input<1>, Dense<2>, Cpu>;

}  // namespace

static_assert(MiniBatchable<Pipe> && std::movable<Line> && std::movable<OnImages<Conv2d<8, 3>>>);

#ifdef CASE_step_on_whole_sound
// says: give it this sound's `.samples`
struct Sound {
  Tensor<float> samples;
  int rate;
};
void run(const Sound& sound) { sound | standardize(); }
#endif

#ifdef CASE_step_on_whole_volume
// says: give it this volume's `.voxels`
struct Scan {
  Tensor<float> voxels;
};
void run(const Scan& scan) { scan | standardize(); }
#endif

#ifdef CASE_zip_in_place_of_combine
// says: To pair inputs with targets, use combine(inputs, targets)
void run(Line& model, const Tensor<float>& all) { train(model, zip(items(all), items(all)), MSE{}, SGD{}); }
#endif

#ifdef CASE_dense_on_image
// says: does not fit its input: it needs a flat input; put Flatten
// shows: <Dense<10>, Gets<14, 14, 8>, Needs<1568>
OnImages<Sequential<Sequential<Conv2d<8, 3>, MaxPool<2>>, Dense<10>>> model;
#endif

#ifdef CASE_heads_do_not_divide
// says: its number of heads must divide its input's width
// shows: Gets<-1, 30>, Needs<-1, 32>
Model<Input<dynamic, 30>, SelfAttention<4>, Cpu> model;
#endif

#ifdef CASE_embedding_after_a_layer
// says: it needs one of the model's inputs as it is, with an id for each step
Model<Input<dynamic, 1>, Sequential<ReLU, Embedding<10, 4>>, Cpu> model;
#endif

#ifdef CASE_too_few_positions
// says: its input has more steps than it has positions
// shows: <LearnedPositions<8>, Gets<9, 4>, Needs<8, 4>
Model<Input<8, 4>, Sequential<ClassToken, LearnedPositions<8>>, Cpu> model;
#endif

#ifdef CASE_dense_on_sequence
// says: give the recurrent layer LastStep, or tag this one PerStep
// shows: <Dense<10>, Gets<-1, 8>
Model<Input<dynamic, 3>, Sequential<LSTM<8>, Dense<10>>, Cpu> model;
#endif

#ifdef CASE_recurrent_after_last_step
// says: it needs a sequence, length x channels
Model<Input<dynamic, 3>, Sequential<GRU<8, LastStep>, GRU<8>>, Cpu> model;
#endif

#ifdef CASE_image_too_small
// says: its window is larger than its input
// shows: <MaxPool<2>, Gets<1, 1, 3>, Needs<2, 2, 3>
OnImages<Repeat<5, MaxPool<2>>> model;
#endif

#ifdef CASE_channels_first
// says: seems to have its channels first; channels come last
Model<Input<3, 28, 28>, Repeat<2, MaxPool<2>>, Cpu> model;
#endif

#ifdef CASE_learning_rate_among_train_options
// says: options of the update rule, as in train(model, data, loss, Adam{.learning_rate
void f(Line& model) { train(model, Pipe{}, MSE{}, Adam{}, {.epochs = 5, .learning_rate = 0.1, .batch_size = 8}); }
#endif

#ifdef CASE_residual_without_projection
// says: its body and its skip give different shapes; give it a projection
// shows: <Residual<Conv2d<8, 3>
// shows: Gets<28, 28, 3>, Needs<28, 28, 8>
OnImages<Sequential<BatchNorm, Residual<Conv2d<8, 3>>>> model;
#endif

#ifdef CASE_groups_under_dynamic_size
// says: its groups must divide
// shows: Gets<-1, -1, 3>, Needs<-1, -1, 4>
Model<Input<dynamic, dynamic, 3>, Residual<Conv2d<4, 3, Groups<2>>>, Cpu> model;
#endif

#ifdef CASE_unknown_tag
// says: Dense takes the tags NoBias, Transposed, PerStep and an initialiser
Model<Input<1>, Dense<2, Stride<2>>, Cpu> model;
#endif

#ifdef CASE_volume_needed
// says: it needs a volume, depth x height x width x channels
Model<Input<8, 8, 1>, Conv3d<2, 3>, Cpu> model;
#endif

#ifdef CASE_two_strides_for_a_volume
// says: it takes no tag of two
Model<Input<8, 8, 8, 1>, Conv3d<2, 3, Stride<1, 2>>, Cpu> model;
#endif

#ifdef CASE_softmax_twice
// says: this loss applies the Softmax or Sigmoid itself
void run(Model<Input<2>, Softmax, Cpu>& model) { Criterion(model, CrossEntropy{}); }
#endif

#ifdef CASE_real_labels
// says: this loss needs integer class labels
void run(Line& model) { evaluate(model, Pipe{}, CrossEntropy{}); }
#endif

#ifdef CASE_rule_before_loss
// says: the order is train(model, data, loss, rule, options, callbacks...)
void run(Line& model) { train(model, Pipe{}, Adam{}, MSE{}); }
#endif

#ifdef CASE_bare_validation_data
// says: validation data goes in validate_on(data)
void run(Line& model) { train(model, Pipe{}, MSE{}, Adam{}, {}, Pipe{}); }
#endif

#ifdef CASE_no_size
// says: this datastore has no size; add `std::size_t size() const`
struct Points {
  Sample<float, int> read(std::size_t) const;
};
void run(Line& model) { train(model, Points{}, CrossEntropy{}, SGD{}); }
#endif

#ifdef CASE_no_read
// says: add `std::size_t size() const` and `Sample<Input, Target> read(std::size_t) const`
struct Points {
  std::size_t size() const;
};
Loader loader(Points{});
#endif

#ifdef CASE_read_not_const
// says: `read` must be const
struct Points {
  std::size_t size() const;
  Sample<float, int> read(std::size_t);
};
void run(Line& model) { evaluate(model, Points{}); }
#endif

#ifdef CASE_shuffled_stream
// says: this stream is not Shuffleable; put it through buffered_shuffle(size), or add `shuffled(
auto data = Pipe{} | shuffle();
#endif

#ifdef CASE_partitioned_stream
// says: this stream is not Partitionable; add `partition(std::size_t part, std::size_t parts) const`
auto data = Pipe{} | partition(0, 2);
#endif

#ifdef CASE_split_stream
// says: this view picks samples by index, which a stream cannot do
auto data = split(Pipe{}, 0.5);
#endif

#ifdef CASE_replicated_stream
// says: this stream is not Partitionable; add `partition(std::size_t part, std::size_t parts) const`
void run(Line& model) { train(model, Pipe{}, MSE{}, SGD{}, {}, replicas(2)); }
#endif

#ifdef CASE_solver_loss
// says: its loss must be MSE or WeightedMSE; for another, use LBFGS
void run(Line& model, const Delayed& data) { train(model, data, L1{}, LevenbergMarquardt{}); }
#endif

#ifdef CASE_solver_network
// says: this network has a layer that gives no Jacobian
void run(OnImages<Conv2d<1, 3>>& model, const Delayed& data) { train(model, data, MSE{}, LevenbergMarquardt{}); }
#endif

#ifdef CASE_closed_loop_descent
// says: closed loops need a solver
void run(Line& model, const detail::ClosedLoop& data) { train(model, data, MSE{}, Adam{}); }
#endif

#ifdef CASE_concatenated_sizes
// says: its branches must agree in every axis but the last
// shows: <Concat<Conv2d<8, 3>
// shows: Gets<14, 14, 3>, Needs<28, 28, -1>
OnImages<Concat<Conv2d<8, 3>, MaxPool<2>>> model;
#endif

#ifdef CASE_multiplied_channels
// says: its branches' extents must be equal or 1
// shows: <Multiply<
// shows: Gets<8>, Needs<28, 28, 3>
OnImages<Multiply<Identity, Sequential<GlobalAveragePool, Dense<8>>>> model;
#endif

#ifdef CASE_forgotten_join
// says: it takes one tensor, and gets as many as shown; merge them with Join
// shows: <Dense<2>, Gets<2>, Needs<1>
Model<Inputs<Input<3>, Input<4>>, Sequential<Each<ReLU, Identity>, Dense<2>>, Cpu> model;
#endif

#ifdef CASE_branch_for_each_input
// says: Each has a branch for each
// shows: <Each<ReLU, Tanh, Sigmoid>, Gets<2>, Needs<3>
Model<Inputs<Input<3>, Input<4>>, Each<ReLU, Tanh, Sigmoid>, Cpu> model;
#endif

#ifdef CASE_loss_for_each_output
// says: give a loss for each output, as in losses(CrossEntropy{}, MSE{})
// shows: <LossList<MSE, L1>, Gets<3>, Gets<1>, Gets<2>
void run(Model<Input<1>, Heads<Dense<3>, Dense<1>, Dense<2>>, Cpu>& model) {
  train(model, Pipe{}, losses(MSE{}, L1{}), SGD{});
}
#endif

#ifdef CASE_target_for_each_loss
// says: a sample needs one target for each loss
void run(Model<Input<1>, Heads<Dense<3>, Dense<1>>, Cpu>& model) { train(model, Pipe{}, losses(MSE{}, L1{}), SGD{}); }
#endif

#ifdef CASE_input_for_each_input
// says: a sample needs one input for each of the model's
void run(Model<Inputs<Input<1>, Input<1>>, Add<>, Cpu>& model) { train(model, Pipe{}, MSE{}, SGD{}); }
#endif

#ifdef CASE_predict_with_const_snapshot
// says: the model cannot be const; drop the const, or predict with a copy of the ModelSnapshot
void run(const ModelSnapshot<Line>& snapshot) { predict_class(snapshot, Tensor<float>({1})); }
#endif
