// Groups of flags that several commands take.
#pragma once

#include "cli/flags.h"
#include "evaluation/tasks/test_set.h"

namespace edgewise::cli {

struct PreprocessFlags {
  PreprocessOptions options;

  void declare(Flags& flags);
};

class ScoringFlags {
 public:
  enum class Role { kRequired, kOptional, kForSearch };

  // Help shows these among the command's own flags, and the others after them.
  void declare_data(Flags& flags, Role role = Role::kRequired);
  void declare_options(Flags& flags);
  ScoringOptions options() const;

 private:
  std::string data_, labels_, classes_;
  bool no_labels_ = false, no_diagnosis_ = false;
  std::optional<int64_t> seed_;
  PreprocessFlags preprocess_;
  ScoringOptions options_;
};

}  // namespace edgewise::cli
