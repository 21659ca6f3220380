// The columns of a sweep's results. The terminal, Markdown, HTML, JUnit, CSV, XLSX and OpenMetrics all take
// theirs from the one list in columns.cpp.
#pragma once

#include "report/layout.h"
#include "workflow/results/results.h"

namespace edgewise {

// How wide a table for people is. Each leaves out one thing more than the last.
enum class Detail { kFull, kNoSpeedupInterval, kNoSecondMetric, kNoSpeedup };

ColumnList variant_columns(const DeviceResults& group, const VariantResult& row,
                           Detail detail = Detail::kFull);

// A line for each variant.
Table variant_table(const DeviceResults& group, Detail detail = Detail::kFull);
// It has no rows on this machine's own engine, where all of a change comes from quantization.
Table loss_split_table(const DeviceResults& group);

}  // namespace edgewise
