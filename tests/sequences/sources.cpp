// Long tables, sliding windows and masking.
#include <set>

#include "support/scratch_folder.hpp"
#include "support/sequences.hpp"
#include "support/warnings.hpp"

namespace sequence_source_tests {

using namespace mr;  // NOLINT(*-using-namespace)

TEST_CASE("a long table gives each id's steps, classes and constants, however it was saved") {
  const test::ScratchFolder folder;
  for (const char* contents :
       {"run,kind,x,phase,age\nb,walk,1.5,up,30\nb,walk,2,down,30\na,sit,-3,up,41\n",
        "\xEF\xBB\xBFrun;kind;x;phase;age\r\nb;walk;1,5;up;30\r\nb;walk;2;down;30\r\n;;;;\r\na;sit;-3;up;41",
        "\"run\",\"kind\",\"x\",\"phase\",\"age\"\n\"1\",\"b\",\"walk\",1.5,\"up\",30\n\"2\",\"b\",\"walk\",2,\"down\","
        "30\n\"3\",\"a\",\"sit\",-3,\"up\",41\n"}) {
    const SequenceTable table(folder.write("long.csv", contents), "run");
    REQUIRE(table.size() == 2);
    CHECK(table.id(1) == "a");
    CHECK(table.columns_except({"kind", "phase"}) == std::vector<std::string>{"x", "age"});
    const auto data = combine(table.steps({"age", "x"}), table.classes("kind"));
    CHECK((data.read(0).input == Tensor<float>({2, 2}, {30, 1.5, 30, 2})));
    CHECK(data.class_names()[detail::to_size(data.read(1).target)] == "sit");
    CHECK(data.name(1).ends_with("long.csv, run a"));
    CHECK((table.step_classes("phase").read(0) == Tensor<int>({2}, {1, 0})));
    CHECK((table.numbers<int>({"age"}).read(1) == Tensor<int>({1}, {41})));
    CHECK_FAILS(FileError,
                "line 3: column \"phase\" holds another value than on line 2, where the sequence \"b\" starts",
                table.classes("phase"));
    CHECK_FAILS(FileError, "column \"x\" holds another value", table.numbers({"x"}));
  }
}

TEST_CASE("a long table's doubtful ids are refused or warned of") {
  const test::ScratchFolder folder;
  const auto alternating = folder.write("by_time.csv", "id,x\n1,10\n2,20\n1,11\n2,21\n");
  CHECK_WARNS("line 4: the id \"1\" comes back after other ids", SequenceTable(alternating, "id"));
  CHECK_SILENT(SequenceTable(alternating, "id", {.interleaved = true}));
  CHECK((SequenceTable(alternating, "id", {.interleaved = true}).steps({"x"}).read(1) ==
         Tensor<float>({2, 1}, {20, 21})));
  CHECK_WARNS("each sequence has one step", SequenceTable(alternating, "x"));
  CHECK_FAILS(FileError, "its columns are id, x", SequenceTable(alternating, "unit"));
  CHECK_FAILS(FileError, "line 3: column \"id\" has no id",
              SequenceTable(folder.write("gap.csv", "id,x\n1,10\n,20\n"), "id"));
  CHECK_WARNS("its first column has no heading",
              SequenceTable(folder.write("index.csv", ",id,x\n0,1,10\n1,1,20\n"), "id").columns_except({}));

  CHECK_FAILS(FileError, "line 3: column \"id\" has no id",
              SequenceTable(folder.write("gap.csv", "id,x\n1,10\nNA,20\n"), "id"));
  const SequenceTable sparse(
      folder.write("sparse.csv", "Unnamed: 0,id,kind,x\n0,1,,5\n1,1,b,6\n2,2,a,7\n3,2,,8\n4,3,,9\n"), "id",
      {{.allow_missing = true}});
  std::vector<std::string> inputs;
  CHECK_WARNS("was left out", inputs = sparse.columns_except({"kind"}));
  CHECK(inputs == std::vector<std::string>{"x"});
  const auto kinds = sparse.classes("kind");
  CHECK(std::vector{kinds.read(0), kinds.read(1), kinds.read(2)} == std::vector<int>{1, 0, no_label});

  const std::vector<Tensor<float>> by_id = sequences_by_id(read_csv(alternating), 0);
  CHECK((by_id == std::vector{Tensor<float>({2, 2}, {1, 10, 1, 11}), Tensor<float>({2, 2}, {2, 20, 2, 21})}));
  CHECK_FAILS(ShapeError, "has no column 2", sequences_by_id(read_csv(alternating), 2));
}

TEST_CASE("sliding windows cover each recording with its targets, and stay on one side of a split") {
  const auto recordings = test::running_sums(12, 3, 40);
  const auto windows = recordings | sliding_windows(8, {.stride = 3});
  std::vector<Index> ends(recordings.size());
  for (std::size_t i = 0; i < windows.size(); ++i) {
    const auto [recording, first, steps] = windows.place(i);
    const auto whole = recordings.read(recording);
    const auto window = windows.read(i);
    REQUIRE(window.input.shape() == Shape{std::min<Index>(8, whole.input.shape()[0]), 2});
    CHECK(window.input(steps - 1, 1) == whole.input(first + steps - 1, 1));
    CHECK(window.target[0] == whole.target[first]);
    CHECK(first + steps - ends[recording] <= (first == 0 ? 8 : 3));
    CHECK(std::exchange(ends[recording], first + steps) < first + steps);
  }
  for (std::size_t i = 0; i < ends.size(); ++i) CHECK(ends[i] == recordings.read(i).input.shape()[0]);

  const auto [fit, held_out] = split(windows, 0.5);
  std::set<std::size_t> fitted;
  for (std::size_t i = 0; i < fit.size(); ++i) fitted.insert(windows.place(fit.source_index(i)).recording);
  CHECK(fitted.size() == 6);
  for (std::size_t i = 0; i < held_out.size(); ++i)
    CHECK(!fitted.contains(windows.place(held_out.source_index(i)).recording));
  CHECK_FAILS(ShapeError, "sample 0 is 4x4x3, but sliding_windows cuts sequences",
              items(Tensor<float>({1, 4, 4, 3})) | sliding_windows(2));
}

TEST_CASE("masking blanks one band of steps and one of channels, in the input alone") {
  const Tensor<float> ones({20, 10}, 1);
  const auto data =
      arrays(std::vector{ones}, std::vector{ones}) | augment({.fill = {-5}, .time_mask = 0.25, .frequency_mask = 0.3});
  std::set<Index> step_counts;
  std::set<Index> channel_counts;
  for (Index epoch = 0; epoch < 60; ++epoch) {
    const auto [input, target] = data.read(0, {.epoch = epoch});
    Index steps = 0;
    Index channels = 0;
    for (Index step = 0; step < 20; ++step) {
      const Index masked = std::ranges::count(slice(input, step), -5);
      steps += masked == 10 ? 1 : 0;
      channels = masked == 10 ? channels : masked;
    }
    CHECK((std::ranges::count(input, 1) == (20 - steps) * (10 - channels) && target == ones));
    step_counts.insert(steps);
    channel_counts.insert(channels);
  }
  CHECK((step_counts == std::set<Index>{0, 1, 2, 3, 4, 5} && channel_counts == std::set<Index>{0, 1, 2, 3}));
  CHECK_FAILS(ShapeError, "need a signal",
              read_item(items(Tensor<float>({1, 4, 4, 3})) | augment({.time_mask = 0.1}), 0));
}

}  // namespace sequence_source_tests
