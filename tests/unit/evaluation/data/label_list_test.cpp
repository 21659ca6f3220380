#include "evaluation/data/readers/label_list.h"

#include "base/text.h"
#include "unit/evaluation/data/fixtures.h"

namespace edgewise::testing {
namespace {

class LabelLists : public ::testing::Test {
 protected:
  LabelLists() {
    for (const char* name : {"a.jpg", "sub/café, 2.png"}) folder_.put(name, "x");
  }

  Result<LabelList> parse(std::string_view text) const { return parse_label_list(text, folder_.path()); }
  std::string rows(std::string_view text) const {
    const LabelList list = must(parse(text));
    std::vector<std::string> rows;
    for (const std::string& file : list.files)
      rows.push_back(file + (list.labels.size() > 0 ? "=" + list.labels.of(rows.size()) : ""));
    return join(rows);
  }

 private:
  DataFolder folder_;
};

std::string utf16(std::u16string_view text, bool big_endian) {
  std::string bytes;
  for (const char16_t unit : text) {
    for (const bool high : {big_endian, !big_endian}) bytes += static_cast<char>(high ? unit >> 8 : unit);
  }
  return bytes;
}

TEST_F(LabelLists, ReadsListsAsPeopleSaveThem) {
  const std::string lists[] = {
      "a.jpg 0\nsub/café, 2.png 12",
      "\ufeffa.jpg\t0\r\n\r\nsub\\café, 2.png\t12\r\n",
      "a.jpg   0 \r  \"sub/café, 2.png\"  12\r",
      "Validation set 2024\n\nfile,label\na.jpg,0,,\n,,,\n\"sub/café, 2.png\",\"12\",,\n",
      "sep=;\nfile;label\na.jpg;0.0\nfile;label\nsub/caf\xe9, 2.png;12.0\n",
      "# old.jpg 3\na.jpg, 0\n# a note\nsub/café, 2.png, 12\n",
      "\tfile\tLabel\tnote\n7\ta.jpg\t0\t\n8\tsub/café, 2.png\t12\tblurred\n",
      "class|file\n0|a.jpg\n12|sub/café, 2.png\n",
      utf16(u"\ufeffa.jpg\t0\r\nsub/café, 2.png\t12\r\n", false),
      utf16(u"a.jpg\t0\r\nsub/café, 2.png\t12\r\n", true),
  };
  for (const std::string& list : lists) EXPECT_EQ(rows(list), "a.jpg=0, sub/café, 2.png=12") << list;
}

TEST_F(LabelLists, NamesAloneAreUnlabelled) {
  EXPECT_EQ(rows("a.jpg\nsub/café, 2.png\n"), "a.jpg, sub/café, 2.png");
}

TEST_F(LabelLists, ClassesMayBeNamed) {
  EXPECT_EQ(rows("a.jpg tabby cat\nsub/café, 2.png dog\n"), "a.jpg=tabby cat, sub/café, 2.png=dog");
  EXPECT_EQ(rows("id,label\na,cat\n"), "a.jpg=cat");
  EXPECT_TRUE(is_invalid(parse("a.jpg 0\nb.jpg cat"),
                         "'b.jpg' has a class name, but 'a.jpg' on line 1 has a class index"));
}

TEST(ClassList, OneRowMayHoldAllTheNames) {
  const DataFolder folder;
  for (const char* row :
       {"red,green,blue,,", R"("red","green","blue")", "'red', 'green', 'blue'", ";red;green;blue"})
    EXPECT_THAT(must(ClassList::read(folder.put("names", row))).entries(),
                ElementsAre("red", "green", "blue"))
        << row;
  EXPECT_TRUE(is_invalid(ClassList::read(folder.put("names", "```\nred\ngreen\n```\n")), "code fence"));
}

TEST(ClassList, ARowUnderATitleIsNotOneClass) {
  const ClassList classes({"Colours", "red,green,blue"});
  EXPECT_TRUE(is_invalid(must(parse_label_column("red\nblue", 2)).resolve(classes), "synonyms of one class"));
  EXPECT_THAT(must(must(parse_label_column("red\nRed", 2)).resolve(classes)).labels, ElementsAre(1, 1));
}

TEST(LabelColumn, NeedsExactlyOneForEachSample) {
  for (const char* text : {"3\n1\n", "\ufefflabel\r\n3\r\n\r\n1", "Answers\n3\n1", "3 1", "0,3\n1,1",
                           "id;class\n7;3\n9;1", "3.000000000000000000e+00\n1.000000000000000000e+00"})
    EXPECT_THAT(must(must(parse_label_column(text, 2)).resolve({})).labels, ElementsAre(3, 1)) << text;
  EXPECT_TRUE(is_invalid(parse_label_column("3\n1\n2", 2), "holds 3 labels for 2 samples"));
  EXPECT_TRUE(is_invalid(parse_label_column("5,3\n2,1", 2), "not clear which column"));
}

TEST_F(LabelLists, NamesTheLineThatItCannotRead) {
  for (const std::string line :
       {"b.jpg -1", "b.jpg 1.5", "b.jpg 1.000", "b.jpg 1 2", "b.jpg,1,2", "3,b.jpg", "b.jpg 99999999999"}) {
    EXPECT_TRUE(is_invalid(parse("a.jpg 0\n\n" + line), "line 3: cannot read '" + line + "'"));
    EXPECT_TRUE(is_invalid(parse(line + "\na.jpg 0"), "line 1: cannot read"));
  }
  EXPECT_TRUE(is_invalid(parse("file,label,width\na.jpg,,640"), "line 2: cannot read"));
  EXPECT_TRUE(is_invalid(parse("a.jpg 0\nTotal 1"), "line 2: cannot read"));
  EXPECT_TRUE(is_invalid(parse("a.jpg 0\nb.jpg"), "line 2: 'b.jpg' has no class"));
  EXPECT_TRUE(is_invalid(parse("a.jpg 0\na.jpg 1"), "line 2: 'a.jpg' has class 1 here and 0 on line 1"));
  EXPECT_TRUE(is_invalid(parse("cat\ndog\n"), "no line names an image"));
}

}  // namespace
}  // namespace edgewise::testing
