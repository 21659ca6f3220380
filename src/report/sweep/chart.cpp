// The SVG has no view box: coordinates are percentages, so it fills any width and its text keeps its size.
#include "report/sweep/page.h"
#include "workflow/results/notes.h"

namespace edgewise {
namespace {

struct ChartPoint {
  const VariantResult* row;
  double x;
  Estimate y;
  bool is_on_front = false;
};

struct ChartAxis {
  double min = 0, max = 1;

  double percent_at(double value) const { return 100 * std::clamp((value - min) / (max - min), 0.0, 1.0); }

  // Round numbers, about four of them.
  std::vector<double> ticks() const {
    const double rough = (max - min) / 5, power = std::pow(10, std::floor(std::log10(rough)));
    const double step = power * (rough > 5 * power ? 10 : rough > 2 * power ? 5 : rough > power ? 2 : 1);
    std::vector<double> values;
    constexpr int kMaxTicks = 6;
    for (int i = 0; i < kMaxTicks; ++i) {
      if (const double value = (std::ceil(min / step) + i) * step; value <= max)
        values.push_back(value + 0.0);
    }
    return values;
  }
};

// A rectangle, in pixels around a point that is given in percent.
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
  explicit Chart(const DeviceResults& group) : group_(group) {
    for (const VariantResult& row : group.rows) {
      if (!row.is_ok() || (is_timed_ ? !row.speed : !row.compiled)) continue;
      const double x =
          is_timed_ ? row.speed->latency.median : static_cast<double>(*row.artifact_bytes()) / 1e6;
      if (metric_ && row.change() && row.score()) {
        const double scale = metric_->display_scale(), y = scale * metric_->gain(row.score()->value);
        const Estimate gain = metric_->gain(*row.change());
        float_score_ = y - scale * gain.value;
        points_.push_back({&row, x, {y, float_score_ + scale * gain.low, float_score_ + scale * gain.high}});
      } else if (!metric_ && row.sqnr_db()) {
        const double db = std::clamp(*row.sqnr_db(), 0.0, kAsGoodAsExactDb);
        points_.push_back({&row, x, {db, db, db}});
      }
    }
  }

  Markup draw() {
    if (points_.empty()) return {};
    find_front();
    choose_axes();

    const char* x_title = is_timed_ ? "median latency, ms" : "size, MB";
    return markup(
        R"(<figure class="chart"><p class="y-title">{0}</p><svg role="img" aria-label="{0}, against {1}">{2}{3}{4}{5}{6}</svg>)"
        R"(<p class="x-title">{1}</p><figcaption><span class="key best">recommended</span> <span class="key front">Pareto front</span> )"
        R"(<span class="key other">beaten, or emulated</span> {7}</figcaption></figure>)",
        y_title(), x_title, grid(), budgets(), front(), marks(), labels(), caption());
  }

 private:
  // Better is always up, so y is the negative of a metric where lower is better.
  double value_at(double y) const { return metric_ ? metric_->gain(y) + 0.0 : y; }
  bool is_best(const ChartPoint& point) const { return point.row == group_.recommended; }

  // Empty where the rounds are too few to give one.
  static std::optional<Estimate> latency_bar(const ChartPoint& point) {
    const std::optional<Speed>& speed = point.row->speed;
    return speed && speed->rounds.size() > 1 ? std::optional(speed->median_interval()) : std::nullopt;
  }

  std::string y_title() const {
    if (!metric_) return "SQNR of the outputs, dB (up to 80)";
    return fmt::format("{}{}{}{}", metric_->name, metric_->unit.empty() ? "" : ", ", metric_->unit,
                       metric_->higher_is_better ? "" : " (lower is better)");
  }

  std::string caption() const {
    Strings bars;
    if (metric_) bars.push_back("the paired change from " + group_.rows[0].recipe);
    if (std::ranges::any_of(points_, [](const ChartPoint& point) { return latency_bar(point).has_value(); }))
      bars.emplace_back("the median latency");
    return bars.empty() ? "" : fmt::format("Bars are 95% intervals of {}.", in_a_sentence(bars, "and of"));
  }

  void find_front() {
    std::ranges::stable_sort(points_, {},
                             [](const ChartPoint& point) { return std::pair(point.x, -point.y.value); });
    double best = -INFINITY;
    for (ChartPoint& point : points_) {
      point.is_on_front = !point.row->has_emulated_format() && point.y.value > best;
      if (point.is_on_front) best = point.y.value;
    }
  }

  // A ruined variant would flatten the rest, so it goes to the bottom edge. An emulated format may go to the
  // right edge.
  void choose_axes() {
    constexpr double kMinDepth = 6;
    const double budget = float_score_ - group_.model.max_drop;
    double low = metric_ ? std::max(budget, float_score_ - kMinDepth) : 0, high = low + 0.01,
           rightmost = 1e-6;
    for (const ChartPoint& point : points_) {
      const bool is_ruined =
          metric_ && point.y.value < float_score_ - std::max(kMinDepth, 3 * group_.model.max_drop);
      if (!is_ruined) low = std::min(low, point.y.low);
      high = std::max(high, point.y.high);
      if (!is_timed_ || !point.row->has_emulated_format()) rightmost = std::max(rightmost, point.x);
    }
    y_ = {low - (metric_ ? 0.1 * (high - low) : 0), high + 0.1 * (high - low)};
    x_ = {0, 1.12 * rightmost};
  }

  double left_of(double x) const { return x_.percent_at(x); }
  double top_of(double y) const { return 100 - y_.percent_at(y); }

  // In the data's units. An infinite coordinate lies on the chart's edge.
  Markup line(const char* kind, double x1, double y1, double x2, double y2) const {
    return markup(R"(<line class="{}" x1="{:.2f}%" y1="{:.2f}%" x2="{:.2f}%" y2="{:.2f}%"/>)", kind,
                  left_of(x1), top_of(y1), left_of(x2), top_of(y2));
  }

  Markup grid() const {
    Markup code;
    for (const double y : y_.ticks()) {
      code += line("grid", -INFINITY, y, INFINITY, y);
      code += markup(R"(<text class="tick" x="-6" y="{:.2f}%" dy="4" text-anchor="end">{:.6g}</text>)",
                     top_of(y), value_at(y));
    }
    for (const double x : x_.ticks()) {
      code += line("grid", x, INFINITY, x, -INFINITY);
      code += markup(R"(<text class="tick" x="{:.2f}%" y="100%" dy="16" text-anchor="middle">{:.6g}</text>)",
                     left_of(x), x);
    }
    return code;
  }

  Markup budgets() const {
    Markup code;
    if (const double min = float_score_ - group_.model.max_drop; metric_ && min > y_.min) {
      code += line("budget", -INFINITY, min, INFINITY, min);
      code += markup(R"(<text class="limit" x="4" y="{:.2f}%" dy="-5">budget</text>)", top_of(min));
    }
    if (const std::optional<double> max = group_.rows[0].limits.latency_ms; is_timed_ && max && *max < x_.max)
      code += line("budget", *max, INFINITY, *max, -INFINITY);
    return code;
  }

  // The Pareto front is drawn as steps, since nothing exists between two variants.
  Markup front() const {
    Markup code;
    const ChartPoint* last = nullptr;
    for (const ChartPoint& point : points_) {
      if (!point.is_on_front) continue;
      if (last) {
        code += line("front", last->x, last->y.value, point.x, last->y.value);
        code += line("front", point.x, last->y.value, point.x, point.y.value);
      }
      last = &point;
    }
    if (last) code += line("front", last->x, last->y.value, INFINITY, last->y.value);
    return code;
  }

  // What matters most comes first.
  std::vector<ChartPoint> by_importance() const {
    std::vector<ChartPoint> points = points_;
    std::ranges::stable_sort(points, std::greater(), [&](const ChartPoint& p) {
      return std::tuple(is_best(p), p.row->is_baseline(), p.is_on_front);
    });
    return points;
  }

  Markup marks() const {
    Markup bars, dots;
    std::vector<ChartPoint> points = by_importance();
    std::ranges::reverse(points);
    for (const ChartPoint& point : points) {
      const double x = point.x, y = point.y.value;
      bars += line(is_best(point) ? "interval best" : "interval", x, point.y.low, x, point.y.high);
      if (const std::optional<Estimate> ms = latency_bar(point))
        bars += line(is_best(point) ? "latency best" : "latency", ms->low, y, ms->high, y);
      const char* kind = is_best(point) ? "best" : point.is_on_front ? "front" : "other";
      dots += markup(
          R"(<circle class="{}" cx="{:.2f}%" cy="{:.2f}%" r="{}"><title>{}: {:.2f} at {:.3g}, {}</title></circle>)",
          kind, left_of(x), top_of(y), is_best(point) ? 7 : 5, group_.label_of(*point.row), value_at(y), x,
          budget_word(*point.row));
    }
    return bars += dots;
  }

  // Labels keep clear of each other and of the dots, on a phone and on a wide screen. A label that cannot is
  // left out, and its dot still has a tooltip.
  Markup labels() const {
    std::vector<ChartArea> taken;
    taken.reserve(2 * points_.size());
    for (const ChartPoint& point : points_)
      taken.push_back({left_of(point.x), top_of(point.y.value), -5, -5, 5, 5});
    Markup code;
    for (const ChartPoint& point : by_importance()) {
      constexpr double kLetter = 7, kHalfLine = 7;
      const std::string text =
          group_.label_of(*point.row) +
          (point.y.value < y_.min ? fmt::format(" \u2193{:.0f}", value_at(point.y.value)) : "") +
          (point.x > x_.max ? " \u2192" : "");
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
            is_best(point) ? " best" : "", area.x, area.y, shift, rise + 4, shift > 0 ? "start" : "end",
            text);
        break;
      }
    }
    return code;
  }

  const DeviceResults& group_;
  const MetricDefinition* metric_ = group_.model.primary();  // null where the chart shows the SQNR
  bool is_timed_ =
      std::ranges::any_of(group_.rows, [](const VariantResult& row) { return row.speed.has_value(); });
  double float_score_ = 0;
  std::vector<ChartPoint> points_;
  ChartAxis x_, y_;
};

}  // namespace

Markup chart_of(const DeviceResults& group) { return Chart(group).draw(); }

}  // namespace edgewise
