#include "runner/store.h"

#include "support/results.h"
#include "support/temporary_folder.h"

namespace edgewise::runner {
namespace {

using testing::must;

class StoreOfThree : public ::testing::Test {
 protected:
  static constexpr int64_t kBytes = 100;

  static std::string contents(char fill) { return std::string(kBytes, fill); }
  static Hash key(char fill) { return Hash::of(bytes_of(contents(fill))); }

  UploadStatus put(char fill, const std::set<Hash>& in_use = {}) {
    const UploadStatus held = must(store_.offer({key(fill), kBytes}, in_use));
    if (held.bytes < kBytes) must(store_.append(bytes_of(contents(fill).substr(held.bytes))));
    return held;
  }

  std::string on_disk() const {
    std::string found;
    for (const char fill : {'a', 'b', 'c', 'd'}) {
      if (std::filesystem::exists(folder_ / key(fill).name())) found += fill;
    }
    return found;
  }

  testing::TemporaryFolder folder_;
  Store store_{folder_.path(), 3 * kBytes};
};

TEST_F(StoreOfThree, DropsWhatWasUsedLongestAgo) {
  for (const char fill : {'a', 'b', 'c', 'a', 'd'}) put(fill);
  EXPECT_EQ(on_disk(), "acd");
}

TEST_F(StoreOfThree, KeepsWhatIsInUseAndHoldsTheRestInMemory) {
  for (const char fill : {'a', 'b', 'c'}) put(fill);
  EXPECT_TRUE(put('d', {key('a'), key('b'), key('c')}).is_in_memory);
  EXPECT_EQ(on_disk(), "abc");
  EXPECT_EQ(Hash::of_file(must(store_.open(key('d')))), key('d'));
}

TEST_F(StoreOfThree, MeetsALowerLimit) {
  for (const char fill : {'a', 'b', 'c'}) put(fill);
  EXPECT_EQ(Store(folder_.path(), 1).trim(key('b')), 0);
  EXPECT_EQ(on_disk(), "b");
}

TEST_F(StoreOfThree, TakesUpAnUploadThatWasCut) {
  must(store_.offer({key('a'), kBytes}, {}));
  must(store_.append(bytes_of(contents('a').substr(0, 30))));
  store_ = Store(folder_.path(), 3 * kBytes);
  EXPECT_EQ(store_.trim({}), 3 * kBytes);
  EXPECT_FALSE(store_.open(key('a')).ok());
  EXPECT_EQ(put('a').bytes, 30);
  EXPECT_EQ(Hash::of_file(must(store_.open(key('a')))), key('a'));
}

}  // namespace
}  // namespace edgewise::runner
