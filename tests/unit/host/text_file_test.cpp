#include "host/text_file.h"

#include "host/yaml_file.h"
#include "support/results.h"

namespace edgewise::testing {
namespace {

using namespace std::string_view_literals;
using ::testing::ElementsAre;

TEST(DecodeText, ReadsEachDocumentedEncoding) {
  for (const std::string_view bytes :
       {"Bär’"sv, "\ufeffBär’"sv, "B\xe4r\x92"sv, "\xff\xfe\x42\0\xe4\0r\0\x19\x20"sv,
        "\xfe\xff\0B\0\xe4\0r\x20\x19"sv, "B\0\xe4\0r\0\x19\x20"sv, "\0B\0\xe4\0r\x20\x19"sv})
    EXPECT_EQ(must(decode_text(bytes)), "Bär’") << bytes;
}

// Statistical detectors take such lists for ISO-8859-1 or Windows-1250.
TEST(DecodeText, ShortUtf8StaysAsItIs) {
  for (const std::string_view text : {"", "é", "the cat\nthe dog\nthe café\n", "piña\nlimón\n", "猫\n犬\n"})
    EXPECT_EQ(must(decode_text(text)), text);
}

TEST(DecodeText, RefusesBinaryAndTruncatedText) {
  for (const std::string_view bytes : {"ab\0c"sv, "\x01\x02"sv, "a\x81"sv, "\xff\xfe\x42\0r"sv})
    EXPECT_TRUE(is_invalid(decode_text(bytes), "not text in a known encoding")) << bytes;
}

TEST(SplitFields, FollowsCsvQuoting) {
  EXPECT_THAT(split_fields("", ','), ElementsAre(""));
  EXPECT_THAT(split_fields(" a , \"b, c\" ,,", ','), ElementsAre("a", "b, c", "", ""));
  EXPECT_THAT(split_fields("\"5\"\" disk\";5\" disk;7", ';'), ElementsAre("5\" disk", "5\" disk", "7"));
  EXPECT_THAT(split_fields("\ta\t\tb", '\t'), ElementsAre("", "a", "", "b"));
  EXPECT_THAT(split_fields("\"a b\"  c", ' '), ElementsAre("a b", "", "c"));
}

TEST(ParseYaml, ANoBreakSpaceIndents) {
  EXPECT_EQ(member_of(member_of(must(parse_yaml("a:\n\u00a0\u00a0b:\u00a0c\n", 99)), "a"), "b").Scalar(),
            "c");
}

TEST(ParseYaml, NamesACodeFence) {
  EXPECT_TRUE(is_invalid(parse_yaml("```yaml\na: 1\n```\n", 99), "code fence"));
}

}  // namespace
}  // namespace edgewise::testing
