#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <millrace/nn/trace.hpp>
#include <millrace/report/chart.hpp>
#include <millrace/train/progress.hpp>
#include <string>
#include <string_view>
#include <vector>

// The sections of a training report.
namespace millrace::detail::html {

inline std::string percent(double share) { return fixed(100 * share, 1) + '%'; }

inline std::string bar_part(std::size_t colour, double share) {
  return text(R"(<i style="background:var(--c)", colour, ");width:", percent(share), "\"></i>");
}

inline CurvePoint total_of(const History& history) {
  CurvePoint total;
  for (const CurvePoint& point : history.curve) {
    total.samples += point.samples;
    total.seconds += point.seconds;
    total.seconds_waiting += point.seconds_waiting;
  }
  total.seconds = std::max(total.seconds, 1e-9);
  return total;
}

inline std::string tiles(const RunState& run) {
  const History& history = run.history;
  const CurvePoint total = total_of(history);
  std::string out = "<div class=tiles>";
  const auto tile = [&](std::string_view name, const std::string& value) {
    out += text("<div><span>", escaped(name), "</span><b>", value, "</b></div>");
  };
  tile("steps", text(history.steps, run.total_steps ? text(" / ", *run.total_steps) : ""));
  if (!history.epochs.empty()) tile(text("loss in epoch ", history.epochs.size()), significant(run.epoch().loss, 4));
  if (!history.validations.empty()) {
    const Evaluation& last = history.validations.back().result;
    tile("validation loss", significant(last.loss, 4));
    if (last.accuracy) tile("validation accuracy", percent(*last.accuracy));
    for (const auto& [name, value] : last.metrics) tile(name, significant(value, 4));
  }
  tile("samples a second", fixed(static_cast<double>(total.samples) / total.seconds, 0));
  tile("training time", duration_text(total.seconds));
  return out + "</div>\n";
}

inline std::string warnings(const std::vector<Warning>& list) {
  std::string items;
  for (const Warning& warning : list) items += text("<li>", escaped(warning.message));
  return list.empty() ? items : text("<section class=warnings><h2>Warnings</h2><ul>", items, "</ul></section>\n");
}

/// Whether a measure lies between 0 and 1 by its definition, so that it can share an axis with the accuracy.
inline bool is_share(std::string_view name) {
  constexpr std::array starts{"accuracy", "f1", "iou", "top_", "roc_auc", "average_precision"};
  return std::any_of(starts.begin(), starts.end(), [&](const char* start) { return name.starts_with(start); });
}

/// The shares go on charts of up to six, which is the number of colours. Any other measure has a unit of its own, and
/// so a chart of its own.
inline std::string validation_cards(const std::vector<Series>& measures) {
  std::vector<std::vector<Series>> shares;
  std::string others;
  for (const Series& series : measures) {
    if (is_share(series.name)) {
      if (shares.empty() || shares.back().size() == 6) shares.emplace_back();
      shares.back().push_back(series);
    } else {
      others += card("Validation: " + series.name, chart({series}, "step"));
    }
  }
  std::string cards;
  for (const std::vector<Series>& group : shares) cards += card("Validation", chart(group, "step"));
  return cards + others;
}

inline std::string curves(const History& history, bool of_solver) {
  std::vector<Series> losses{{"training"}, {"validation", {}, true}};
  std::vector<Series> rate{{of_solver ? "mu, or the length of the step" : "learning rate"}};
  std::vector<Series> speed{{"samples a second"}};
  std::vector<Series> measures;
  for (const CurvePoint& point : history.curve) {
    const auto step = static_cast<double>(point.step);
    if (point.loss.weight > 0) losses[0].points.push_back({step, point.loss.mean()});
    rate[0].points.push_back({step, point.learning_rate});
    speed[0].points.push_back({step, static_cast<double>(point.samples) / point.seconds});
  }
  constexpr Index most_dots = 128;  // the dots are evenly spaced, and include the last validation
  const Index count = std::ssize(history.validations);
  const Index every = std::max<Index>(divide_up(count, most_dots), 1);
  for (Index i = (count + every - 1) % every; i < count; i += every) {
    const auto& [step, result] = history.validations[to_size(i)];
    for (const auto& [name, value] : result.measures()) {
      if (name == "precision" || name == "recall") continue;
      Series* series = name == "loss" ? &losses[1] : nullptr;
      for (Series& known : measures) series = known.name == name ? &known : series;
      if (series == nullptr) series = &measures.emplace_back(Series{name, {}, true});
      series->points.push_back({static_cast<double>(step), value});
    }
  }
  return card("Loss", chart(losses, "step", true)) + validation_cards(measures) +
         card(of_solver ? "Solver" : "Learning rate", chart(rate, "step", of_solver, !of_solver)) +
         card("Throughput", chart(speed, "step", false, true));
}

inline std::string row(std::string_view name, std::string_view value) {
  return text("<tr><th>", escaped(name), "<td>", escaped(value));
}

inline std::string time_and_resources(const History& history) {
  const CurvePoint total = total_of(history);
  const double waiting = total.seconds_waiting / total.seconds;
  std::string out = text("<div class=\"bar split\">", bar_part(0, 1 - waiting), bar_part(1, waiting), "</div>",
                         key(0, "computing " + percent(1 - waiting)), key(1, "waiting for data " + percent(waiting)));
  if (waiting > 0.1 && !history.loading.stages.empty())
    out += text("<p>", escaped(history.loading.advice(history.resources.loader_threads)), "</p>");
  out += "<p>&nbsp;</p><table class=text>";
  const std::string lines = to_string(history.resources) + '\n';
  for (std::string_view rest = lines; !rest.empty(); rest.remove_prefix(rest.find('\n') + 1)) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    const std::size_t colon = std::min(line.find(':'), line.size());
    out += row(line.substr(0, colon), line.substr(std::min(colon + 1, line.size())));
  }
  for (const auto& [stage, seconds] : history.loading.stages) out += row("loading: " + stage, duration_text(seconds));
  return card("Time and resources", out + "</table>");
}

/// Until a GPU has finished its first timed step, the layers are compared by their FLOPs.
inline std::string layer_times(const std::vector<LayerInfo>& layers) {
  double seconds = 0;
  for (const LayerInfo& layer : layers) seconds += layer.seconds_forward + layer.seconds_backward;
  const auto cost = [&](const LayerInfo& layer) {
    return seconds > 0 ? layer.seconds_forward + layer.seconds_backward : layer.flops;
  };
  double total = 0;
  double most = 0;
  for (const LayerInfo& layer : layers) {
    total += cost(layer);
    most = std::max(most, cost(layer));
  }
  if (total == 0) return {};
  std::string out = "<div class=layers><table>";
  for (const LayerInfo& layer : layers) {
    if (cost(layer) == 0) continue;
    const std::string bar = seconds > 0
                                ? bar_part(0, layer.seconds_forward / most) + bar_part(1, layer.seconds_backward / most)
                                : bar_part(0, layer.flops / most);
    out += text("<tr><td>", layer.path, ' ', escaped(layer.name), "<th>", layer.output, "<td>",
                percent(cost(layer) / total), "<td><div class=bar>", bar, "</div>");
  }
  if (seconds == 0) return card("Arithmetic per layer", out + "</table></div>");
  return card("Time per layer", text(out, "</table></div>", key(0, "forward"), key(1, "backward"),
                                     "<p>Layers that are fused count under the first of them.</p>"));
}

inline std::string commonest_mistakes(const ConfusionMatrix& matrix) {
  const auto name = [&](Index label) { return escaped(matrix.class_names()[to_size(label)]); };
  std::string out = "<table><tr><th>true<th>predicted<th>count";
  for (const auto& [actual, predicted, count] : matrix.commonest_mistakes(20))
    out += text("<tr><td>", name(actual), "<td>", name(predicted), "<td>", count);
  return card("Commonest mistakes", out + "</table>");
}

/// With more than 24 classes, a list of the commonest mistakes replaces the matrix.
inline std::string confusion(const ConfusionMatrix& matrix) {
  const auto name = [&](Index label) { return escaped(matrix.class_names()[to_size(label)]); };
  if (matrix.classes() == 0) return {};
  if (matrix.classes() > 24) return commonest_mistakes(matrix);
  std::string out = "<table class=matrix><tr><th>true \\ predicted";
  for (Index label = 0; label < matrix.classes(); ++label) out += text("<th title=\"", name(label), "\">", label);
  out += "<th>recall";
  for (Index actual = 0; actual < matrix.classes(); ++actual) {
    out += name(actual) == text(actual) ? text("<tr><th>", actual) : text("<tr><th>", actual, ' ', name(actual));
    for (Index predicted = 0; predicted < matrix.classes(); ++predicted) {
      const Index count = matrix(actual, predicted);
      const double share = static_cast<double>(count) / static_cast<double>(std::max<Index>(matrix.count(actual), 1));
      out += text(R"(<td style="background:rgb()", actual == predicted ? "14 159 110" : "220 38 38", '/',
                  percent(0.6 * std::sqrt(share)), ")\">", count > 0 ? text(count) : "");
    }
    out += text("<td>", matrix.count(actual) > 0 ? percent(matrix.recall(actual)) : "");
  }
  return card("Confusion at the last validation", out + "</table>");
}

inline std::string label_measures(const std::vector<LabelMeasures>& labels) {
  const auto cell = [](double share) { return std::isnan(share) ? "<td>" : "<td>" + percent(share); };
  std::string out = "<table><tr><th>label<th>count<th>recall<th>precision<th>F1";
  for (const LabelMeasures& label : labels)
    out += text("<tr><td>", escaped(label.name), "<td>", label.count(), cell(label.recall()), cell(label.precision()),
                cell(label.f1()));
  return card("Labels at the last validation", out + "</table>");
}

/// While the run goes on, the page reloads itself.
inline std::string page(std::string_view title, std::string_view status, double reload_seconds,
                        const std::string& body) {
  return text(
      "<!doctype html>\n<html lang=en><meta charset=utf-8><meta name=viewport "
      "content=\"width=device-width,initial-scale=1\">\n",
      R"(<meta http-equiv=Content-Security-Policy content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">)",
      reload_seconds > 0 ? text("<meta http-equiv=refresh content=", fixed(std::max(reload_seconds, 2.0), 0), '>') : "",
      "\n<title>", escaped(title), "</title><style>", style, "</style>\n<h1>", escaped(title), "</h1><p>",
      escaped(status), "</p>\n", body, "</html>\n");
}

}  // namespace millrace::detail::html
