# The answers that emmeans.py compares with. It runs in a folder of that script's cases.
suppressMessages({
  library(emmeans)
  library(lmerTest)
  library(splines)
})
emm_options(lmer.df = "satterthwaite", msg.interaction = FALSE, msg.nesting = FALSE)
set.seed(1)
cases <- read.csv("cases.csv")
for (seed in seq_len(nrow(cases)) - 1) {
  kind <- cases$kind[seed + 1]
  data <- na.omit(read.csv(paste0(seed, ".csv"), stringsAsFactors = TRUE))
  more <- switch(kind, mixed = "+ (1|g)", absorbed = "+ g + h", nested = "+ h + h:unit", "")
  formula <- as.formula(paste("y ~", cases$terms[seed + 1], more))
  data$weight <- if (kind == "weights") data$w else 1
  fit <- if (kind == "mixed") lmer(formula, data) else lm(formula, data, weights = weight)
  options <- list(fit, data = data, nesting = if (kind == "nested") "unit %in% h")
  if (kind == "hc3") options$vcov. <- sandwich::vcovHC(fit, "HC3")
  if (kind == "cluster") {
    options$vcov. <- sandwich::vcovCL(fit, data$g, type = "HC1")
    options$df <- length(unique(data$g)) - 1
  }
  means <- function(specs, ...) do.call(emmeans, c(options, specs = specs, list(...)))
  put <- function(name, values) cat(seed, "\t", name, "\t", paste(signif(values, 10), collapse = " "), "\n", sep = "")

  alone <- summary(means(~a, at = list(x = c(2, 3.5))))
  put("alone", alone$emmean)
  put("alone_error", alone$SE)
  sliced <- means(~ a | b)
  put("mean", summary(sliced)$emmean)
  put("error", summary(sliced)$SE)
  put("df", ifelse(is.na(summary(sliced)$SE), NA, summary(sliced)$df))
  tukey <- summary(pairs(sliced), infer = TRUE)
  put("difference", tukey$estimate)
  put("difference_error", tukey$SE)
  put("tukey", tukey$p.value)
  put("tukey_low", tukey$lower.CL)
  for (method in c("holm", "bonferroni")) put(method, summary(pairs(sliced), adjust = method)$p.value)
  put("lsd", summary(pairs(sliced), adjust = "none")$p.value)
  put("dunnett", summary(contrast(sliced, "trt.vs.ctrl1"), adjust = "mvt")$p.value)

  # Its own joint test is rounded, so this is Wald's F of its estimates and their covariance.
  against_first <- contrast(sliced, "trt.vs.ctrl1")
  estimates <- summary(against_first)
  covariance <- vcov(against_first)
  put("f", sapply(levels(data$b), function(level) {
    own <- which(estimates$b == level & !is.na(estimates$estimate))
    estimates$estimate[own] %*% solve(covariance[own, own], estimates$estimate[own]) / length(own)
  }))

  # A central difference is exact for a parabola.
  ends <- means(~ x | a, at = list(x = c(2, 3), z = 2))
  slopes <- summary(contrast(ends, list(slope = c(-1, 1))))
  put("slope", slopes$estimate)
  put("slope_error", slopes$SE)
}
