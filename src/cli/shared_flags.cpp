#include "cli/shared_flags.h"

#include "base/text.h"

namespace edgewise::cli {

void PreprocessFlags::declare(Flags& flags) {
  flags.group("Preprocessing (the other flags override the preset)");
  flags.text({"--preprocess", "PRESET", join(preprocess_presets()) + ", or a YAML or JSON file"},
             options.preset);
  flags.integer({"--resize", "N", "The short side before the crop"}, options.resize, 1);
  flags.numbers({"--mean", "A[,B,C]", "Subtracted; in 0..1, or 0..255 for caffe and raw"}, options.mean);
  flags.numbers({"--std", "A[,B,C]", "Divides after that, on the same scale"}, options.deviation);
  flags.toggle("--bgr", "The model takes blue first (--bgr=false: red first)", options.bgr);
  flags.text({"--fit", "HOW", join(names_of(Fit{}))}, options.fit);
  flags.among(names_of(Fit{}));
  flags.integer({"--pad", "N", "The pixel value around a letterbox"}, options.pad, 0, 255);
  flags.text({"--anchor", "WHERE", join(names_of(Anchor{}))}, options.anchor);
  flags.among(names_of(Anchor{}));
  flags.text({"--interpolation", "HOW", join(names_of(Interpolation{}))}, options.interpolation);
  flags.among(names_of(Interpolation{}));
  flags.text({"--rounding", "HOW", "Of a crop's offset or a letterbox's size: " + join(names_of(Rounding{}))},
             options.rounding);
  flags.among(names_of(Rounding{}));
  flags.toggle("--exif", "Turn photographs upright first (--exif=false: do not)", options.exif);
}

void ScoringFlags::declare_data(Flags& flags, Role role) {
  flags.text({"--data", "PATH", "A folder of images, a label list, COCO, YOLO, .npy, .npz, CIFAR or IDX",
              role == Role::kRequired},
             data_);
  flags.text({"--labels", "FILE", "The labels, where they are not in the usual place"}, labels_);
  flags.text({"--task", "TASK", "classification, detection or none; default: by labels and model"},
             options_.task_name);
  flags.among(task_names());
  flags.integer({"--limit", "N", "Score a seeded sample of N, with each class's share"}, options_.limit, 1);
  flags.integer({"--seed", "N", "Of that sample (default 0)"}, seed_, 0);
  if (role == Role::kForSearch) return;
  flags.toggle("--no-diagnosis", "Do not look for the cause of a low score", no_diagnosis_);
  flags.number({"--expect", "SCORE", "Exit with 1, and look for the cause, below this: 0.76 or 76"},
               options_.expected, 0, 100);
}

void ScoringFlags::declare_options(Flags& flags) {
  constexpr int64_t kFarthestOffset = 1 << 20, kMostDetections = 100'000;
  preprocess_.declare(flags);

  ClassMapping& mapping = options_.task.mapping;
  flags.group("Classes");
  flags.text({"--classes", "FILE", "The names of the classes, in the model's order"}, classes_);
  flags.text({"--label-in-name", "WHERE", "The label is the first or the last part of a file's name"},
             options_.data.label_in_name);
  flags.text({"--label-column", "NAME", "Of Arrow or Parquet shards, where several could be it"},
             options_.data.label_column);
  flags.toggle("--no-labels", "Ignore the labels, and compare with the float model", no_labels_);
  flags.integer({"--label-offset", "N", "Added to each label: 1 if the model has a background"},
                mapping.label_offset, -kFarthestOffset, kFarthestOffset);
  flags.comma_list({"--class-order", "A,B",
                    fmt::format("The classes in the model's order, {} or {}", kOrderAsText, kOrderByName)},
                   mapping.class_order);
  flags.text({"--scores", "OUTPUT", "The class scores, where the model has several outputs"},
             options_.task.scores);

  DecoderOptions& decoder = options_.task.decoder;
  flags.group("Detection (the decoder sets defaults for these and for the preprocessing)");
  flags.text({"--decoder", "NAME", join(decoder_names())}, decoder.name);
  flags.among(decoder_names());
  flags.number({"--score-threshold", "S", "Keep boxes that score above S"}, decoder.score_threshold, 0, 1);
  flags.number({"--nms-iou", "IOU", "Suppress a box that overlaps a better one by more; 1: never"},
               decoder.nms_iou, 0, 1);
  flags.integer({"--max-detections", "N", "Keep the best N in each image"}, decoder.max_detections, 1,
                kMostDetections);
  flags.text({"--class-ids", "RULE", "The model's classes: " + join(kClassIdRules)}, mapping.class_ids);
  flags.among(kClassIdRules);
  flags.text({"--box-format", "FORMAT", "For `boxes`: xyxy (default), yxyx, xywh or cxcywh"},
             decoder.box_format);
  flags.toggle("--box-fractions", "For `boxes`: they are fractions of the input, not pixels",
               decoder.box_fractions);
}

ScoringOptions ScoringFlags::options() const {
  ScoringOptions options = options_;
  options.data = {data_,      labels_, classes_, options_.data.label_in_name, options_.data.label_column,
                  !no_labels_};
  options.seed = seed_.value_or(0);
  options.preprocess = preprocess_.options;
  options.diagnoses = !no_diagnosis_;

  return options;
}

}  // namespace edgewise::cli
