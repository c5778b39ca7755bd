#pragma once

#include <algorithm>
#include <concepts>
#include <exception>
#include <memory>
#include <millrace/backend/cpu/cpu.hpp>
#include <millrace/evaluation/diagnosis.hpp>
#include <millrace/solve/through_time.hpp>
#include <millrace/train/resources.hpp>
#include <span>
#include <string>
#include <vector>

namespace millrace::detail {

/// A solver's objective on one device.
class Summing {
 public:
  Summing() = default;
  Summing(const Summing&) = delete;
  Summing& operator=(const Summing&) = delete;
  virtual ~Summing() = default;

  /// The result is valid until the next call.
  virtual std::span<double> add_up(Want want, std::span<const double> parameters) = 0;

  /// Lists the workers, each with the fraction of the samples that it has processed.
  virtual std::vector<ReplicaInfo> workers() const = 0;
};

/// Calls `visit(info, column)` for each tensor that a solver may change. Gives the number of columns.
Index for_each_free(const ParameterTable& table, const auto& visit) {
  Index column = 0;
  for (const ParameterInfo& info : table) {
    if (!info.trained() || info.rate == 0) continue;
    visit(info, column);
    column += info.shape.elements();
  }
  return column;
}

/// Adds up blocks of samples on a copy of the model in double.
template <class Job, Backend B>
class SummingWorker {
  using Twin = typename Job::ModelType::template InDoubleOn<B>;
  using D = typename Job::Data;
  using Loss = typename Job::LossType;
  using OpenLoopSums = std::conditional_t<SquaredLoss<Loss>, SquaredErrorSums<Twin, D, Loss, Job::RuleType::wants>,
                                          LossSums<Twin, D, Loss>>;

 public:
  SummingWorker(const Job& job, const B& backend, const SumsLayout& layout)
      : data_(job.data),
        layout_(layout),
        model_(twin_of(job.model, backend)),
        reader_(job.data, job.model.class_names()),
        block_sums_(model_, job.data, job.loss, layout),
        sums_(backend) {}

  void set(std::span<const double> parameters) {
    for_each_free(model_.parameters().table(), [&](const ParameterInfo& info, Index column) {
      model_.backend().upload(model_.parameters().values_to_write() + info.offset, &parameters[to_size(column)],
                              bytes(info.shape.elements()));
    });
  }

  void add_up(Want want, Interval samples, Index block_size, double* result) {
    const B& backend = model_.backend();
    const Index size = layout_.size(want == Want::gradient ? Want::value : want);
    double* sums = B::shares_host_memory ? result : sums_.reserve(size);
    fill(backend, sums, size, 0.0);
    if (want == Want::gradient) model_.parameters().clear_gradients();
    for (Index begin = samples.begin; begin < samples.end; begin += block_size) {
      BatchOf<D>& block = reader_.read({begin, std::min(begin + block_size, samples.end)});
      naming_samples(data_, block, [&] { block_sums_.add(model_, block, want, sums); });
    }
    if (sums != result) backend.download(result, sums, bytes(size));
    if (want != Want::gradient) return;
    for_each_free(model_.parameters().table(), [&](const ParameterInfo& info, Index column) {
      backend.download(result + SumsLayout::head + column, model_.parameters().gradients() + info.offset,
                       bytes(info.shape.elements()));
    });
  }

  Index samples_done = 0;

 private:
  static std::size_t bytes(Index count) { return to_size(count) * sizeof(double); }

  static Twin twin_of(const typename Job::ModelType& model, const B& backend) {
    Twin twin(model.options(), backend);
    twin.build(model.input_shape());
    for (const ParameterInfo& info : model.parameters().table())
      twin.parameters().write(info.name, converted<double>(model.parameters().read(info.name)));
    return twin;
  }

  const D& data_;
  SumsLayout layout_;
  Twin model_;
  BlockReader<D> reader_;
  std::conditional_t<FeedsBack<D>, ClosedLoopSums<Twin, D, Loss>, OpenLoopSums> block_sums_;
  Buffer<double, B> sums_;
};

/// Cuts a range of samples into chunks. Each chunk has its own sums, which are added in order, so that the number of
/// threads cannot change the result. On the CPU each thread takes whole chunks. On a GPU, or if many copies of the sums
/// would take too much memory, there is one chunk, and the backend parallelises each operation.
template <class Job, Backend B>
class SummingOn final : public Summing {
 public:
  SummingOn(const Job& job, const B& backend, const SumsLayout& layout, Interval samples)
      : device_(backend.description()),
        layout_(layout),
        samples_(samples),
        block_size_(block_size(job, layout)),
        chunks_(chunk_count(layout)),
        pool_(chunks_ > 1 ? std::min(backend.info().threads, static_cast<int>(chunks_)) : 1),
        sums_(to_size(chunks_ * layout.size(most))),
        failures_(to_size(chunks_)) {
    for (int thread = 0; thread < pool_.threads(); ++thread) {
      if constexpr (std::same_as<B, Cpu>) {
        if (chunks_ > 1) {
          workers_.push_back(std::make_unique<Worker>(job, Cpu({1, backend.instruction_set()}), layout));
          continue;
        }
      }
      workers_.push_back(std::make_unique<Worker>(job, backend, layout));
    }
  }

  std::span<double> add_up(Want want, std::span<const double> parameters) override {
    const Index size = layout_.size(want);
    const Index blocks = divide_up(samples_.size(), block_size_);
    const Index chunks = std::clamp<Index>(blocks, 1, chunks_);
    for (const auto& worker : workers_) worker->set(parameters);
    pool_.run(chunks, [&](Index chunk, int thread) {
      const Interval own = even_share(blocks, chunk, chunks);
      const Interval samples{samples_.begin + own.begin * block_size_,
                             std::min(samples_.begin + own.end * block_size_, samples_.end)};
      try {
        workers_[to_size(thread)]->add_up(want, samples, block_size_, sums_.data() + chunk * size);
        workers_[to_size(thread)]->samples_done += samples.size();
      } catch (...) {
        failures_[to_size(chunk)] = std::current_exception();
      }
    });
    for (const std::exception_ptr& failure : failures_) {
      if (failure) std::rethrow_exception(failure);
    }
    pool_.run(divide_up(size, 1024), [&](Index piece, int /*thread*/) {
      const Interval own = block_of(size, piece, 1024);
      for (const double* terms = sums_.data() + size; terms != sums_.data() + chunks * size; terms += size) {
        for (Index i = own.begin; i < own.end; ++i) sums_[to_size(i)] += terms[i];
      }
    });
    return std::span(sums_).first(to_size(size));
  }

  std::vector<ReplicaInfo> workers() const override {
    double done = 0;
    for (const auto& worker : workers_) done += static_cast<double>(worker->samples_done);
    std::vector<ReplicaInfo> all;
    for (const auto& worker : workers_) {
      const double share =
          done > 0 ? static_cast<double>(worker->samples_done) / done : 1 / static_cast<double>(workers_.size());
      all.push_back(
          {workers_.size() > 1 ? "a thread of the " + device_ : device_, share,
           share > 0 ? "" : text("the samples fill only ", divide_up(samples_.size(), block_size_), " block(s)")});
    }
    return all;
  }

 private:
  using Worker = SummingWorker<Job, B>;
  static constexpr Want most = Job::RuleType::wants;

  static Index chunk_count(const SumsLayout& layout) {
    const Index fitting = std::min<Index>((Index{1} << 21) / layout.size(most), 64);
    return std::same_as<B, Cpu> && fitting >= 8 ? fitting : 1;
  }

  /// A block's activations and Jacobian stay in a core's cache, or else are large enough to fill the device.
  static Index block_size(const Job& job, const SumsLayout& layout) {
    Index per_sample = most == Want::normal_equations ? layout.side() : 0;
    for (const LayerInfo& layer : job.model.layers()) per_sample += layer.input.elements();
    if (!B::shares_host_memory) return std::clamp<Index>((Index{1} << 23) / per_sample, 1, 1 << 17);
    const Index fitting = (chunk_count(layout) > 1 ? Index{1} << 16 : Index{1} << 21) / per_sample;
    return FeedsBack<typename Job::Data> ? 64 : std::clamp<Index>(fitting / 8 * 8, 8, 512);
  }

  std::string device_;
  SumsLayout layout_;
  Interval samples_;
  Index block_size_;
  Index chunks_;
  ThreadPool pool_;
  std::vector<double> sums_;
  std::vector<std::exception_ptr> failures_;
  std::vector<std::unique_ptr<Worker>> workers_;
};

}  // namespace millrace::detail
