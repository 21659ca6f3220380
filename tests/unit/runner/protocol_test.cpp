#include <random>

#include "runner/frames.h"
#include "support/results.h"

namespace edgewise::runner {
namespace {

using testing::fails;
using testing::must;

TEST(Serializer, CarriesTensorsOfAnyShape) {
  const Outputs sent{{Tensor::scalar(1.5f), Tensor(), Tensor::of<int64_t>({2, 1}, {-1, 7})}};
  const Outputs received = must(Serializer::decode<Outputs>(Serializer::encode(sent)));
  ASSERT_EQ(received.tensors.size(), sent.tensors.size());
  for (size_t i = 0; i < sent.tensors.size(); ++i) {
    EXPECT_EQ(received.tensors[i].type(), sent.tensors[i].type());
    EXPECT_EQ(received.tensors[i].to_vector<double>(), sent.tensors[i].to_vector<double>());
  }
}

TEST(Serializer, WritesAPlainStructAsItsMembersInOrder) {
  struct Plain {
    uint8_t first;
    std::array<uint8_t, 2> pair;
    std::optional<uint8_t> maybe;
    Done nothing;
    std::string text;
  };
  const Bytes bytes = Serializer::encode(Plain{7, {8, 9}, 5, {}, "a"});
  EXPECT_EQ(text_of(bytes), std::string_view("\7\10\11\1\5\1\0\0\0\0\0\0\0a", 14));
  EXPECT_EQ(must(Serializer::decode<Plain>(bytes)).text, "a");
}

TEST(Requests, DispatchFindsTheTypeOfAKind) {
  const auto is_run = [](MessageKind kind) {
    bool found = false;
    Requests::dispatch(kind,
                       [&]<class Request>(const Request*) { found = std::is_same_v<Request, runner::Run>; });
    return found;
  };
  EXPECT_TRUE(is_run(Requests::kind_of<runner::Run>()));
  EXPECT_FALSE(is_run(Requests::kind_of<Load>()));
  EXPECT_FALSE(Requests::dispatch(MessageKind::kReply, [](const auto*) {}));
}

template <class Message>
void expect_damage_to_be_contained(const Message& message) {
  const std::vector<std::byte> whole = Serializer::encode(message);
  for (size_t length = 0; length < whole.size(); ++length) {
    EXPECT_FALSE(Serializer::decode<Message>(std::span(whole).first(length)).ok()) << length;
  }
  std::mt19937 random(0);
  for (int trial = 0; trial < 2000; ++trial) {
    std::vector<std::byte> damaged = whole;
    damaged[random() % damaged.size()] = static_cast<std::byte>(random());
    const Result<Message> decoded = Serializer::decode<Message>(damaged);
    EXPECT_TRUE(!decoded.ok() || Serializer::encode(*decoded).size() == whole.size());
  }
}

TEST(Serializer, NeverReadsMoreThanItWasGiven) {
  expect_damage_to_be_contained(
      Outputs{{Tensor::of<float>({2, 2}, {1, 2, 3, 4}), Tensor::scalar(int8_t{3})}});
  expect_damage_to_be_contained(Machine{"cpu", "soc", "abi", {0, 1}, 2, {Isa::kScalar, Isa::kAvx2}});
  expect_damage_to_be_contained(Loaded{0.5, {{"layer", "Conv", "gemm", 9}}});
}

TEST(Serializer, RefusesImpossibleMeasurements) {
  const auto survives = []<class Message>(const Message& message) {
    return Serializer::decode<Message>(Serializer::encode(message)).ok();
  };
  EXPECT_TRUE(survives(Round{1, 0.5, {0.5}}));
  EXPECT_FALSE(survives(Round{1, 0.5, {}}));
  EXPECT_FALSE(survives(Round{1, 0.5, {std::nan("")}}));
  EXPECT_FALSE(survives(UploadStatus{-1}));
  EXPECT_FALSE(survives(Machine{.cores = {0}}));
}

Result<std::optional<Frame>> read_header(const FrameHeader& header, int64_t tensor_bytes) {
  FrameReader reader;
  std::memcpy(reader.room().data(), &header, sizeof header);
  return reader.advance(sizeof header, tensor_bytes);
}

TEST(FrameReader, RefusesMoreThanWasAskedFor) {
  EXPECT_EQ(must(read_header({.request = 7}, 0)).value_or(Frame{}).request, 7);
  EXPECT_TRUE(read_header({.length = kMaxMessageBytes + 1}, 1).ok());
  EXPECT_TRUE(fails(read_header({.length = kMaxMessageBytes + 1}, 0), ErrorKind::kDevice, "over the limit"));
  EXPECT_TRUE(fails(read_header({.length = UINT64_MAX}, INT64_MAX), ErrorKind::kDevice, "over the limit"));
}

}  // namespace
}  // namespace edgewise::runner
