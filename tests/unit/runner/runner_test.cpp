#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <random>
#include <thread>

#include "plan/plan_file.h"
#include "runner/server.h"
#include "support/results.h"

namespace edgewise::runner {
namespace {

using testing::fails;
using testing::is_invalid;
using testing::must;

TEST(Wire, CarriesTensorsOfAnyShape) {
  const Outputs sent{{Tensor::scalar(1.5f), Tensor(), Tensor::of<int64_t>({2, 1}, {-1, 7})}};
  const Outputs received = must(Wire::decode<Outputs>(Wire::encode(sent)));
  ASSERT_EQ(received.tensors.size(), sent.tensors.size());
  for (size_t i = 0; i < sent.tensors.size(); ++i) {
    EXPECT_EQ(received.tensors[i].type(), sent.tensors[i].type());
    EXPECT_EQ(received.tensors[i].to_vector<double>(), sent.tensors[i].to_vector<double>());
  }
}

template <class Message>
void expect_damage_to_be_contained(const Message& message) {
  const std::vector<std::byte> whole = Wire::encode(message);
  for (size_t length = 0; length < whole.size(); ++length) {
    EXPECT_FALSE(Wire::decode<Message>(std::span(whole).first(length)).ok()) << length;
  }
  std::mt19937 random(0);
  for (int trial = 0; trial < 2000; ++trial) {
    std::vector<std::byte> damaged = whole;
    damaged[random() % damaged.size()] = static_cast<std::byte>(random());
    const Result<Message> decoded = Wire::decode<Message>(damaged);
    EXPECT_TRUE(!decoded.ok() || Wire::encode(*decoded).size() == whole.size());
  }
}

TEST(Wire, NeverReadsMoreThanItWasGiven) {
  expect_damage_to_be_contained(
      Outputs{{Tensor::of<float>({2, 2}, {1, 2, 3, 4}), Tensor::scalar(int8_t{3})}});
  expect_damage_to_be_contained(Machine{"cpu", 4, {Isa::kScalar, Isa::kAvx2}});
  expect_damage_to_be_contained(Loaded{0.5, {{"layer", "Conv", "gemm", 9}}});
}

class Runner : public ::testing::Test {
 protected:
  void SetUp() override {
    int ends[2];
    ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    std::signal(SIGPIPE, SIG_IGN);
    host_.emplace(Descriptor(ends[0]), Descriptor(dup(ends[0])));
    server_ = std::thread([end = ends[1]] { serve({Descriptor(end), Descriptor(dup(end))}); });
  }
  void TearDown() override {
    if (!server_.joinable()) return;
    EXPECT_TRUE(call(Hello{}).ok()) << "the stream is out of step";
    host_.reset();
    server_.join();
  }

  template <class Request>
  Result<typename Request::Reply> call(const Request& request) {
    return reply_in<typename Request::Reply>(must(host_->exchange(request)));
  }

  // A plan whose output is its input: a batch of two gray pictures of 2x2.
  void load_identity() {
    Plan plan;
    plan.tensors = {{{DType::kFloat32, {2, 1, 2, 2}}}};
    plan.inputs = plan.outputs = {{"x", 0}};
    must(call(Upload{std::string(text_of(serialize_plan(plan)))}));
    must(call(Load{}));
  }

 private:
  std::optional<Channel> host_;
  std::thread server_;
};

TEST_F(Runner, RefusesRequestsOutOfOrder) {
  EXPECT_TRUE(fails(call(runner::Run{}), ErrorKind::kDevice, "no plan is loaded"));
  EXPECT_TRUE(fails(call(Load{}), ErrorKind::kDevice, "no plan was uploaded"));
}

TEST_F(Runner, ErrorsKeepTheirKind) {
  must(call(Upload{"not a plan"}));
  EXPECT_TRUE(is_invalid(call(Load{}), "plan"));
  load_identity();
  EXPECT_TRUE(is_invalid(call(RunPictures{{}, Tensor({DType::kUint8, {1, 5}})}), "rows of 4 bytes"));
}

TEST_F(Runner, NormalisesPicturesAndFillsAShortBatch) {
  load_identity();
  const Tensor pixels = Tensor::of<uint8_t>({3, 4}, {0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22});
  const Tensor output = must(call(RunPictures{{.divisor = 2}, pixels})).tensors.at(0);
  EXPECT_EQ(output.shape(), (Shape{2, 8}));
  EXPECT_THAT(output.to_vector<float>(),
              ::testing::ElementsAre(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 8, 9, 10, 11));
}

}  // namespace
}  // namespace edgewise::runner
