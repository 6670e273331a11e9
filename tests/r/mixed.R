# What lme4, lmerTest and pbkrtest make of the designs that mixed.py wrote: Rscript mixed.R FOLDER
suppressMessages(library(lmerTest))
folder <- commandArgs(TRUE)[1]
models <- read.delim(file.path(folder, "models.tsv"))
out <- file(file.path(folder, "answers.tsv"), "w")
exact <- lmerControl(optimizer = "bobyqa", optCtrl = list(rhoend = 1e-11, maxfun = 1e5), calc.derivs = FALSE)
for (i in seq_len(nrow(models))) try(silent = TRUE, suppressMessages(suppressWarnings({
  model <- models[i, ]
  put <- function(name, values) cat(model$name, " ", name, "\t", paste(sprintf("%.15g", unlist(values)), collapse = " "), "\n", sep = "", file = out)
  d <- read.csv(file.path(folder, paste0(model$name, ".csv")))
  if (!model$weighted) d$w <- 1
  formula <- as.formula(model$formula)
  usual <- lme4::lmer(formula, d, REML = !model$ml, weights = w)
  fit <- lmer(formula, d, REML = !model$ml, weights = w, control = exact)
  put("log_likelihood", c(logLik(fit), logLik(usual)))
  put("coefficients", coef(summary(fit))[, 1:3])
  components <- as.data.frame(VarCorr(fit))
  put("variances", sort(components$vcov[is.na(components$var2)]))
  put("fitted", fitted(fit)[1:5])
  for (type in 1:3) put(paste("anova", type), anova(fit, type = type)[c("F value", "DenDF")])
  effects <- as.data.frame(ranef(fit))
  put("effects", c(sum(abs(effects$condval)), sum(effects$condsd)))
  if (!model$ml && !model$weighted) {
    fit <- lmer(formula, d, control = exact, start = getME(fit, "theta"))
    put("kenward_roger", coef(summary(fit, ddf = "Kenward-Roger"))[, 2:3])
    put("kenward_roger anova", anova(fit, type = 3, ddf = "Kenward-Roger")[c("F value", "DenDF")])
  }
})))
close(out)
