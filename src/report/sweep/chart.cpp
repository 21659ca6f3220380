// The picture has no view box: places are percentages, so it fills any width and its text keeps its size.
#include "report/sweep/chart.h"

#include <algorithm>
#include <cmath>

#include "report/sweep/wording.h"
#include "report/text_parts.h"

namespace edgewise {
namespace {

struct ChartPoint {
  const saved::Row* row;
  std::string label;
  double x;
  Estimate y;
  bool is_on_front = false;
};

struct ChartAxis {
  double least = 0, most = 1;

  double percent_at(double value) const {
    return 100 * std::clamp((value - least) / (most - least), 0.0, 1.0);
  }

  // Round numbers, about four of them.
  std::vector<double> ticks() const {
    const double rough = (most - least) / 5, power = std::pow(10, std::floor(std::log10(rough)));
    const double step = power * (rough > 5 * power ? 10 : rough > 2 * power ? 5 : rough > power ? 2 : 1);
    std::vector<double> values;
    constexpr int kMostTicks = 6;
    for (int i = 0; i < kMostTicks; ++i) {
      if (const double value = (std::ceil(least / step) + i) * step; value <= most)
        values.push_back(value + 0.0);
    }
    return values;
  }
};

// So many pixels to each side of a place that is given in percent.
struct ChartArea {
  static constexpr double kNarrowest = 270, kWidest = 940, kHeight = 300;

  double x, y, left, top, right, bottom;

  bool is_inside() const {
    return x * kNarrowest / 100 + left >= 0 && x * kNarrowest / 100 + right <= kNarrowest &&
           y * kHeight / 100 + bottom <= kHeight;
  }

  // At any width.
  bool touches(const ChartArea& other) const {
    const double down = (other.y - y) * kHeight / 100, narrow = (other.x - x) * kNarrowest / 100,
                 wide = (other.x - x) * kWidest / 100;
    return top < other.bottom + down && other.top + down < bottom &&
           left < other.right + std::max(narrow, wide) && other.left + std::min(narrow, wide) < right;
  }
};

class Chart {
 public:
  Chart(const saved::Model& model, const saved::Group& group) : model_(model), group_(group) {
    for (const saved::Row& row : group.rows) {
      if (row.status != "ok" || (is_timed_ ? !row.latency : !row.artifact_bytes)) continue;
      const double x = is_timed_ ? row.latency->median : static_cast<double>(*row.artifact_bytes) / 1e6;
      if (is_scored_ && row.change && row.score) {
        float_score_ = 100 * (row.score->value - row.change->value);
        points_.push_back({&row,
                           group.label_of(row),
                           x,
                           {100 * row.score->value, float_score_ + 100 * row.change->low,
                            float_score_ + 100 * row.change->high}});
      } else if (!is_scored_ && row.sqnr_db) {
        const double db = std::clamp(*row.sqnr_db, 0.0, kAsGoodAsExactDb);
        points_.push_back({&row, group.label_of(row), x, {db, db, db}});
      }
    }
  }

  Markup draw() {
    if (points_.empty()) return {};
    find_front();
    choose_axes();
    const std::string y_title =
        is_scored_ ? title_of(model_.figure) + ", %" : "SQNR of the outputs, dB (up to 80)";
    const char* x_title = is_timed_ ? "median latency, ms" : "size, MB";
    return markup(
        R"(<figure class="chart"><p class="y-title">{0}</p><svg role="img" aria-label="{0}, against {1}">{2}{3}{4}{5}{6}</svg>)"
        R"(<p class="x-title">{1}</p><figcaption><span class="key best">recommended</span> <span class="key front">Pareto front</span> )"
        R"(<span class="key other">beaten, or emulated</span> {7}</figcaption></figure>)",
        y_title, x_title, grid(), budgets(), front(), marks(), labels(), caption());
  }

 private:
  std::string caption() const {
    Sentences bars;
    if (is_scored_) bars.push_back("the paired change from " + group_.rows[0].recipe);
    if (std::ranges::any_of(
            points_, [](const ChartPoint& point) { return point.row->latency_interval().has_value(); }))
      bars.emplace_back("the median latency");
    return bars.empty() ? "" : fmt::format("Bars are 95% intervals of {}.", in_a_sentence(bars, "and of"));
  }

  void find_front() {
    std::ranges::stable_sort(points_, {},
                             [](const ChartPoint& point) { return std::pair(point.x, -point.y.value); });
    double best = -INFINITY;
    for (ChartPoint& point : points_) {
      point.is_on_front = point.row->emulated_format.empty() && point.y.value > best;
      if (point.is_on_front) best = point.y.value;
    }
  }

  // A ruined variant would flatten the rest, so it goes to the bottom edge. An emulated one may go to the
  // right edge.
  void choose_axes() {
    constexpr double kLeastDepth = 6;
    const double budget = float_score_ - model_.max_drop_points;
    double low = is_scored_ ? std::max(budget, float_score_ - kLeastDepth) : 0, high = low + 0.01,
           rightmost = 1e-6;
    for (const ChartPoint& point : points_) {
      const bool is_ruined =
          is_scored_ && point.y.value < float_score_ - std::max(kLeastDepth, 3 * model_.max_drop_points);
      if (!is_ruined) low = std::min(low, point.y.low);
      high = std::max(high, point.y.high);
      if (!is_timed_ || point.row->emulated_format.empty()) rightmost = std::max(rightmost, point.x);
    }
    y_ = {low - (is_scored_ ? 0.1 * (high - low) : 0), high + 0.1 * (high - low)};
    x_ = {0, 1.12 * rightmost};
  }

  double left_of(double x) const { return x_.percent_at(x); }
  double top_of(double y) const { return 100 - y_.percent_at(y); }

  static Markup line(const char* kind, double x1, double y1, double x2, double y2) {
    return markup(R"(<line class="{}" x1="{:.2f}%" y1="{:.2f}%" x2="{:.2f}%" y2="{:.2f}%"/>)", kind, x1, y1,
                  x2, y2);
  }

  Markup grid() const {
    Markup code;
    for (const double y : y_.ticks()) {
      code += line("grid", 0, top_of(y), 100, top_of(y));
      code += markup(R"(<text class="tick" x="-6" y="{:.2f}%" dy="4" text-anchor="end">{:.6g}</text>)",
                     top_of(y), y);
    }
    for (const double x : x_.ticks()) {
      code += line("grid", left_of(x), 0, left_of(x), 100);
      code += markup(R"(<text class="tick" x="{:.2f}%" y="100%" dy="16" text-anchor="middle">{:.6g}</text>)",
                     left_of(x), x);
    }
    return code;
  }

  Markup budgets() const {
    Markup code;
    if (const double least = float_score_ - model_.max_drop_points; is_scored_ && least > y_.least) {
      code += line("budget", 0, top_of(least), 100, top_of(least));
      code += markup(R"(<text class="limit" x="4" y="{:.2f}%" dy="-5">budget</text>)", top_of(least));
    }
    if (const std::optional<double> most = group_.rows[0].max_latency_ms;
        is_timed_ && most && *most < x_.most)
      code += line("budget", left_of(*most), 0, left_of(*most), 100);
    return code;
  }

  // Steps, since nothing between two variants can be had.
  Markup front() const {
    Markup code;
    const ChartPoint* last = nullptr;
    for (const ChartPoint& point : points_) {
      if (!point.is_on_front) continue;
      if (last) {
        code +=
            line("front", left_of(last->x), top_of(last->y.value), left_of(point.x), top_of(last->y.value));
        code +=
            line("front", left_of(point.x), top_of(last->y.value), left_of(point.x), top_of(point.y.value));
      }
      last = &point;
    }
    if (last) code += line("front", left_of(last->x), top_of(last->y.value), 100, top_of(last->y.value));
    return code;
  }

  // What matters most comes first.
  std::vector<ChartPoint> by_importance() const {
    std::vector<ChartPoint> points = points_;
    std::ranges::stable_sort(points, std::greater(), [](const ChartPoint& p) {
      return std::tuple(p.row->is_recommended, p.row->is_baseline(), p.is_on_front);
    });
    return points;
  }

  Markup marks() const {
    Markup bars, dots;
    const std::vector<ChartPoint> points = by_importance();
    for (auto point = points.rbegin(); point != points.rend(); ++point) {
      const char* kind = point->row->is_recommended ? "best" : point->is_on_front ? "front" : "other";
      const double left = left_of(point->x);
      bars += line(point->row->is_recommended ? "interval best" : "interval", left, top_of(point->y.low),
                   left, top_of(point->y.high));
      if (const std::optional<Estimate> ms = point->row->latency_interval())
        bars += line(point->row->is_recommended ? "latency best" : "latency", left_of(ms->low),
                     top_of(point->y.value), left_of(ms->high), top_of(point->y.value));
      dots += markup(
          R"(<circle class="{}" cx="{:.2f}%" cy="{:.2f}%" r="{}"><title>{}: {:.2f} at {:.3g}, {}</title></circle>)",
          kind, left, top_of(point->y.value), point->row->is_recommended ? 7 : 5, point->label,
          point->y.value, point->x, standing_of(*point->row));
    }
    return bars += dots;
  }

  // Labels keep clear of each other and of the dots, on a phone and on a wide screen. One that cannot is left
  // out, and its dot still has it as a tip.
  Markup labels() const {
    std::vector<ChartArea> taken;
    taken.reserve(2 * points_.size());
    for (const ChartPoint& point : points_)
      taken.push_back({left_of(point.x), top_of(point.y.value), -5, -5, 5, 5});
    Markup code;
    for (const ChartPoint& point : by_importance()) {
      constexpr double kLetter = 7, kHalfLine = 7;
      const std::string text = point.label +
                               (point.y.value < y_.least ? fmt::format(" \u2193{:.0f}", point.y.value) : "") +
                               (point.x > x_.most ? " \u2192" : "");
      for (const auto& [shift, rise] :
           {std::pair(-10, 0), {8, 13}, {-8, 13}, {8, -13}, {-8, -13}, {10, 0}, {8, 26}, {8, -26}}) {
        const double far = shift + std::copysign(kLetter * static_cast<double>(text.size()), shift);
        const ChartArea area{left_of(point.x), top_of(point.y.value), std::fmin(shift, far),
                             rise - kHalfLine, std::fmax(shift, far), rise + kHalfLine};
        const bool is_on_the_line =
            rise == 0 && shift < 0 && point.x > points_[0].x;  // which the front may take
        if (is_on_the_line || !area.is_inside() ||
            std::ranges::any_of(taken, [&](const ChartArea& other) { return area.touches(other); }))
          continue;
        taken.push_back(area);
        code += markup(
            R"(<text class="name{}" x="{:.2f}%" y="{:.2f}%" dx="{}" dy="{}" text-anchor="{}">{}</text>)",
            point.row->is_recommended ? " best" : "", area.x, area.y, shift, rise + 4,
            shift > 0 ? "start" : "end", text);
        break;
      }
    }
    return code;
  }

  const saved::Model& model_;
  const saved::Group& group_;
  bool is_scored_ = !model_.figure.empty();
  bool is_timed_ =
      std::ranges::any_of(group_.rows, [](const saved::Row& row) { return row.latency.has_value(); });
  double float_score_ = 0;
  std::vector<ChartPoint> points_;
  ChartAxis x_, y_;
};

}  // namespace

Markup chart_of(const saved::Model& model, const saved::Group& group) { return Chart(model, group).draw(); }

}  // namespace edgewise
