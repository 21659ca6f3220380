#include "unit/evaluation/data/fixtures.h"

namespace edgewise::testing {
namespace {

std::string cifar_record(std::initializer_list<char> labels) {
  return std::string(labels) + std::string(1024, 'r') + std::string(1024, 'g') + std::string(1024, 'x');
}

std::string idx_file(std::initializer_list<uint32_t> shape, std::string_view elements) {
  std::string file{0, 0, 8, static_cast<char>(shape.size())};
  for (const uint32_t dim : shape) {
    for (const int shift : {24, 16, 8, 0}) file += static_cast<char>(dim >> shift);
  }
  return file.append(elements);
}

std::string gzipped(std::string_view contents) {
  const TemporaryFolder folder;
  gzFile file = gzopen((folder / "a.gz").c_str(), "wb");
  gzwrite(file, contents.data(), contents.size());
  gzclose(file);
  return std::string(must(FileBytes::open(folder / "a.gz")).text());
}

TEST(Cifar, ReadsBothKinds) {
  const DataFolder folder;
  const DatasetPtr ten = must(folder.open("10", cifar_record({9}) + cifar_record({0})));
  EXPECT_THAT(labels_of(*ten), ElementsAre(9, 0));
  const Image image = image_of(*ten, 1);
  EXPECT_THAT(std::vector(image.row(31) + 92, image.row(32)), ElementsAre('x', 'r', 'g', 'x'));
  EXPECT_THAT(labels_of(*must(folder.open("100", cifar_record({19, 99}) + cifar_record({1, 2})))),
              ElementsAre(99, 2));
}

TEST(Cifar, RefusesDamage) {
  const DataFolder folder;
  std::string batch;
  for (int i = 0; i < 20; ++i) batch += cifar_record({3});
  EXPECT_TRUE(is_invalid(folder.open("a", batch.substr(0, 10000)), "a: looks like a truncated CIFAR-10"));
  EXPECT_TRUE(is_invalid(folder.open("a", batch + cifar_record({10})), "record 20 has a label"));
  EXPECT_TRUE(is_invalid(open_dataset({folder.put("a", batch), "labels.txt"}), "leave out --labels"));
}

TEST(Idx, FindsItsLabelsGzippedOrNot) {
  const DataFolder folder;
  const std::string images = idx_file({2, 1, 3}, "abcdef");
  const Path labels = folder.put("t-labels-idx1-ubyte.gz", gzipped(idx_file({2}, "\x07\xc8")));
  for (const std::string& contents :
       {images, gzipped(images), gzipped(images.substr(0, 9)) + gzipped(images.substr(9))}) {
    const DatasetPtr dataset = must(folder.open("t-images-idx3-ubyte", contents));
    EXPECT_THAT(labels_of(*dataset), ElementsAre(7, 200));
    EXPECT_THAT(image_of(*dataset, 1).pixels, ElementsAre('d', 'e', 'f'));
    EXPECT_THAT(dataset->files(), ElementsAre(folder / "t-images-idx3-ubyte", labels));
  }
  const DataSource alone{folder.put("digits", images)};
  EXPECT_FALSE(must(open_dataset(alone))->labelled());
  EXPECT_THAT(labels_of(*must(open_dataset({alone.path, labels}))), ElementsAre(7, 200));
}

TEST(Idx, RefusesDamageAndMismatches) {
  const DataFolder folder;
  const std::string images = idx_file({2, 1, 3}, "abcdef"), packed = gzipped(images);
  for (size_t size = 4; size < images.size(); ++size) {
    EXPECT_TRUE(is_invalid(folder.open("a", images.substr(0, size)), "truncated")) << size;
  }
  for (size_t size = 2; size < packed.size(); ++size) {
    EXPECT_TRUE(is_invalid(folder.open("a", packed.substr(0, size)), "truncated")) << size;
  }
  std::string wrong_checksum = packed;
  wrong_checksum[packed.size() - 8] ^= 1;
  EXPECT_TRUE(is_invalid(folder.open("a", wrong_checksum), "damaged"));
  EXPECT_TRUE(is_invalid(folder.open("a", gzipped(images + std::string(1 << 20, 0))), "longer than"));
  EXPECT_TRUE(is_invalid(folder.open("a", gzipped(idx_file({~0u, ~0u, ~0u}, ""))), "past the limit"));
  EXPECT_TRUE(is_invalid(folder.open("a", idx_file({0, 28, 28}, "")), "no samples"));
  EXPECT_TRUE(is_invalid(folder.open("a", idx_file({1}, "x")), "labels, not images"));
  EXPECT_TRUE(is_invalid(open_dataset({folder.put("a", images), folder.put("b", idx_file({1}, "x"))}),
                         "not a label for each of 2 images"));
}

TEST(Dataset, SaysWhatAWrongFileIs) {
  const DataFolder folder;
  EXPECT_TRUE(is_invalid(open_dataset({folder.path()}), "holds no images or tensors"));
  EXPECT_TRUE(is_invalid(open_dataset({folder / "a"}), "a: no such file"));
  EXPECT_TRUE(is_invalid(folder.open("a", ""), "a: the file is empty"));
  EXPECT_TRUE(is_invalid(folder.open("a", "version https://git-lfs.github.com/spec/v1\n"), "git lfs pull"));
  EXPECT_TRUE(is_invalid(folder.open("a", gzipped("cifar-10-batches-bin/")), "unpack it first"));
  EXPECT_TRUE(is_invalid(folder.open("a", dot_png(1)), "single image"));
  EXPECT_TRUE(is_invalid(folder.open("a", "\x08\x07\x12"), "no known data format"));
}

TEST(Dataset, AnErrorNamesTheOptionThatCausedIt) {
  const DataFolder folder;
  folder.put("val/a.png", dot_png(1));
  const auto option_of = [](const DataSource& source) {
    const Result<DatasetPtr> dataset = open_dataset(source);
    return dataset.ok() ? "no error" : dataset.error().option();
  };
  EXPECT_EQ(option_of({folder / "val", folder / "missing.txt"}), "labels");
  EXPECT_EQ(option_of({folder / "val", folder.put("column.txt", "1\n2\n")}), "labels");
  EXPECT_EQ(option_of({.path = folder / "val", .classes_file = folder / "missing.txt"}), "classes");
  EXPECT_EQ(option_of({.path = folder / "val", .label_in_name = "middle"}), "label-in-name");
  EXPECT_EQ(option_of({.path = folder / "val", .label_column = "y"}), "label-column");
  // The caller knows whether these are --data or --calib.
  EXPECT_EQ(option_of({folder / "missing"}), "");
  folder.put("val/labels.txt", "a.png -1\n");
  EXPECT_EQ(option_of({folder / "val"}), "");
}

TEST(ImageFolder, WithoutAListIsUnlabelledAndSorted) {
  const DataFolder folder;
  for (const char* name : {"b/c.JPG", "a.png", "bare", "._a.png", ".cache/d.png"})
    folder.put(name, dot_png(1));
  folder.put("notes.txt", "no image");
  const DatasetPtr dataset = must(open_dataset({.path = folder.path(), .wants_labels = false}));
  EXPECT_FALSE(dataset->labelled());
  EXPECT_THAT(dataset->files(), ElementsAre(folder / "a.png", folder / "b/c.JPG", folder / "bare"));
  EXPECT_TRUE(is_invalid(open_dataset({folder.path()}), "'a.png' lies beside the classes' folders"));
}

TEST(ImageFolder, TakesItsListInThreeWays) {
  const DataFolder folder;
  folder.put("val/a.png", dot_png(42));
  const Path inside = folder.put("val/labels.txt", "a.png 1\ngone.png 2\n");
  const Path outside = folder.put("other.txt", "a.png 5\n");
  EXPECT_THAT(labels_of(*must(open_dataset({folder / "val", outside}))), ElementsAre(5));
  EXPECT_TRUE(is_invalid(open_dataset({outside}), "none of its images was found"));
  for (const Path& path : {folder / "val", inside}) {
    const DatasetPtr dataset = must(open_dataset({path}));
    EXPECT_THAT(labels_of(*dataset), ElementsAre(1, 2));
    EXPECT_THAT(image_of(*dataset, 0).pixels, ElementsAre(42));
    EXPECT_TRUE(is_invalid(dataset->load(1), "gone.png: no such file"));
  }
}

TEST(ImageFolder, AListAsLongAsACifarRecordIsStillAList) {
  const DataFolder folder;
  folder.put("a.png", dot_png(1));
  EXPECT_THAT(labels_of(*must(folder.open("list", std::string(4000, '\n') + "a.png 4"))), ElementsAre(4));
}

}  // namespace
}  // namespace edgewise::testing
