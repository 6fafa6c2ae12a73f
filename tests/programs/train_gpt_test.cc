#include <fstream>

#include "muricea/tests/support/fixtures.h"
#include "muricea/tests/support/shell.h"

namespace muricea::test {
namespace {

class TrainGpt : public testing::Test {
 protected:
  void SetUp() override {
    std::ofstream text(folder / "text");
    for (int i = 0; i < 100; ++i) text << "abcde ";
  }

  static std::string command(const std::string& flags) {
    return "\"$root/examples/train_gpt\" --cpu --batch 1 " + flags;
  }
  Outcome train(const std::string& flags) const { return shell(command(flags), folder); }

  const std::filesystem::path folder = scratch_folder();
};

TEST_F(TrainGpt, LearnsItsTextAndEndsWithTheSameBitsIfItIsKilledAndResumed) {
  const std::string flags = "text --steps 50 --every 15 --prompt ab --sample 9 ";
  EXPECT_TRUE(ends_with_status(train(flags + "--checkpoint unbroken --curve unbroken.svg"), 0,
                               "sample:\nabcde abcde\n"));
  shell(command(flags + "--checkpoint killed") +
            " & while [ ! -e killed ] && kill -0 $!; do sleep 0.02; done; kill -9 $!; wait",
        folder);
  EXPECT_TRUE(ends_with_status(train(flags + "--checkpoint killed --curve killed.svg"), 0,
                               "resuming after step "));
  EXPECT_TRUE(read_file(folder / "killed") == read_file(folder / "unbroken"));
  EXPECT_EQ(read_file(folder / "killed.svg"), read_file(folder / "unbroken.svg"));
  EXPECT_TRUE(contains(read_file(folder / "killed.svg"), ">steps<"));
}

TEST_F(TrainGpt, SaysWhatIsWrongAndOverwritesNoOtherFile) {
  std::ofstream(folder / "empty") << "";
  std::ofstream(folder / "short") << std::string(128, 'a');
  EXPECT_TRUE(ends_with_status(train(""), 2, "text is required"));
  EXPECT_TRUE(ends_with_status(train("missing"), 1, "missing: No such file"));
  EXPECT_TRUE(ends_with_status(train("."), 1, "is a folder"));
  EXPECT_TRUE(ends_with_status(train("empty"), 1, "empty is empty"));
  EXPECT_TRUE(ends_with_status(train("short"), 1, "needs 129 bytes or more, and it has 128"));
  EXPECT_TRUE(ends_with_status(train("text --gpt2"), 1, "needs 1025 bytes"));
  EXPECT_TRUE(ends_with_status(train("text --curve ./text"), 2, "the text"));
  EXPECT_TRUE(ends_with_status(train("text --checkpoint no/where"), 1, "no such folder"));
  EXPECT_TRUE(ends_with_status(train("text --checkpoint short"), 1, "short"));
  EXPECT_EQ(read_file(folder / "short"), std::string(128, 'a'));
  EXPECT_TRUE(ends_with_status(
      train("text --steps 9 --every 1 --learning-rate 1e38 --checkpoint spoilt"), 1, "not finite"));
  EXPECT_FALSE(std::filesystem::exists(folder / "spoilt"));
}

}  // namespace
}  // namespace muricea::test
