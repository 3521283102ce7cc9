#pragma once

#include "report/digest.h"
#include "report/html.h"

/// The report's charts, each with its caption, or else a sentence on why there is none.
namespace hone::page {

Html progress_figure(const ModelDigest& model);
Html roofline_figure(const ModelDigest& model);
Html prediction_figure(const ModelDigest& model, double Prediction::* predicted);

}  // namespace hone::page
