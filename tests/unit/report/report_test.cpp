#include <cmath>

#include "report/json.h"
#include "report/layout.h"
#include "support/results.h"
#include "targets/devices/address.h"

namespace edgewise {
namespace {

using ::testing::HasSubstr;

TEST(Layout, SizesRoundIntoTheNextUnit) {
  EXPECT_EQ(format_bytes(999), "999 B");
  EXPECT_EQ(format_bytes(12'340), "12.3 kB");
  EXPECT_EQ(format_bytes(999'600), "1.00 MB");
  EXPECT_EQ(format_bytes(INT64_MAX), "9.22 EB");
}

TEST(Layout, TheWidestColumnGivesWay) {
  Table table({{"name", Table::Align::kLeft}, {"ms"}});
  table.add({std::string(200, 'a') + "\nz", "1.5"});
  EXPECT_EQ(table.text(), "name" + std::string(94, ' ') + "ms\n.." + std::string(88, 'a') + "\\x0az  1.5\n");
}

TEST(Layout, CharactersAreNeverSplit) { EXPECT_EQ(shortened("層層層é", 6), "..層é"); }

TEST(Layout, AWordIsNeverBroken) {
  const std::string path(120, 'p');
  EXPECT_EQ(paragraph("see " + path + " now"), "see\n  " + path + "\n  now\n");
}

TEST(Json, TakesAnyTextAndNumber) {
  const Target target{testing::must(open_devices("local", {}, {}))[0], testing::must(find_backend("cpu"))};
  const std::string json = as_json(BenchResults{{"a\xff.onnx", target}, {.starts = {{NAN}}, .rounds = {{}}}});
  EXPECT_THAT(json, HasSubstr("\"a\uFFFD.onnx\""));
  EXPECT_THAT(json, HasSubstr("\"load_ms\": null"));
}

}  // namespace
}  // namespace edgewise
