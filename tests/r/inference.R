# Writes series.csv (simulated) and inference.tsv, what R makes of it: Rscript inference.R
suppressMessages(for (name in c("lmtest", "sandwich", "car", "AER", "strucchange")) library(name, character.only = TRUE))
set.seed(2)
n <- 600
d <- data.frame(
  t = 1:n, x = round(runif(n, 1, 9), 2), z = round(rnorm(n), 2), u = round(rnorm(n), 2), v = round(rnorm(n), 2),
  f = sample(c("a", "b", "c"), n, TRUE), g = sample(c("p", "q"), n, TRUE, c(0.7, 0.3)),
  farm = sample(25, n, TRUE), year = sample(12, n, TRUE), w = round(runif(n, 0.5, 3), 1)
)
noise <- as.numeric(arima.sim(list(ar = 0.15), n))
d$d <- round(d$u + 0.6 * d$v + 0.5 * noise + rnorm(n), 2)
d$y <- round(20 + d$x + d$d + 2 * (d$f == "b") + noise * (1 + d$x / 10) + rnorm(25)[d$farm] / 2, 2)
write.csv(d, "series.csv", row.names = FALSE)
out <- file("inference.tsv", "w")
put <- function(..., values) cat(paste(...), "\t", paste(sprintf("%.15g", unlist(values)), collapse = " "), "\n", sep = "", file = out)
test <- function(result) c(result$statistic, result$p.value)
covariances <- function(fit) list(
  classical = vcov(fit), hc0 = vcovHC(fit, type = "HC0"), hc1 = vcovHC(fit, type = "HC1"),
  hc2 = vcovHC(fit, type = "HC2"), hc3 = vcovHC(fit, type = "HC3"),
  "cluster:farm" = vcovCL(fit, d["farm"], type = "HC1"), "cluster:farm,year" = vcovCL(fit, d[c("farm", "year")], type = "HC1"),
  "hac:4" = NeweyWest(fit, lag = 4, prewhite = FALSE, adjust = FALSE)
)
fits <- list(
  ols = lm(y ~ x + z + f, d), wls = lm(y ~ x + z + f, d, weights = w),
  iv = ivreg(y ~ x + d + f | x + f + u + v, data = d)
)
for (name in names(fits)) {
  put(name, "estimates", values = coef(fits[[name]]))
  all <- covariances(fits[[name]])
  for (kind in names(all)) put(name, kind, values = all[[kind]])
}
put("wls", "figures", values = c(logLik(fits$wls), AIC(fits$wls), summary(fits$wls)[c("r.squared", "sigma")]))
put("iv", "tests", values = t(summary(fits$iv, diagnostics = TRUE)$diagnostics[, 3:4]))
for (kind in c("hc1", "hc3")) {
  robust <- function(fit) vcovHC(fit, type = toupper(kind))
  put("iv", "tests", kind, values = t(summary(fits$iv, robust, diagnostics = TRUE)$diagnostics[1:2, 3:4]))
}
restrictions <- c("x - 2 * z = 1", "fb = fc")
for (kind in c("classical", "hc3")) {
  put("wald", kind, values = linearHypothesis(fits$ols, restrictions, vcov. = covariances(fits$ols)[[kind]])[2, c("F", "Pr(>F)")])
}
smaller <- lm(y ~ x, d)
put("nested", values = c(anova(smaller, fits$ols)[2, 5:6], lrtest(smaller, fits$ols)[2, 4:5]))
for (rows in c(60, 600)) {
  part <- d[1:rows, ]
  fit <- lm(y ~ x + z + f, part)
  put(rows, "breusch_pagan", values = test(bptest(fit)))
  put(rows, "white", values = test(bptest(fit, ~ (x + z + f)^2 + I(x^2) + I(z^2), data = part)))
  put(rows, "durbin_watson", values = test(dwtest(fit, iterations = 200)))
  put(rows, "breusch_godfrey", values = test(bgtest(fit)))
  put(rows, "reset", values = test(resettest(fit)))
  put(rows, "shapiro_wilk", values = test(shapiro.test(resid(fit))))
  put(rows, "cusum", values = test(sctest(efp(y ~ x + z + f, data = part, type = "OLS-CUSUM"))))
  put(rows, "chow", values = test(sctest(y ~ x + z + f, data = part, type = "Chow", point = 29)))
  profile <- MASS::boxcox(y ~ x + z + f, data = part, lambda = seq(-2, 2, 0.001), plotit = FALSE)
  put(rows, "box_cox", values = c(profile$x[which.max(profile$y)], range(profile$x[profile$y > max(profile$y) - qchisq(0.95, 1) / 2])))
}
put("lack_of_fit", values = anova(lm(y ~ year + f, d), lm(y ~ factor(year) * f, d))[2, 5:6])
d$few <- pmin(d$farm, 20)
scaled <- model.matrix(~ x + z + f, d)[, c(2:5, 1)] * sqrt(d$w)
corrected <- list(
  plain = lm(y ~ x + z + f, d), nested = lm(y ~ x + z + f + factor(few), d), crossed = lm(y ~ x + z + f + factor(year), d),
  both = lm(y ~ x + z + f + factor(few) + factor(year), d),
  weighted = lm(I(y * sqrt(w)) ~ 0 + scaled, d)
)
for (name in names(corrected)) {
  fit <- corrected[[name]]
  own <- if (name == "weighted") 1:4 else 2:5
  v <- clubSandwich::vcovCR(fit, d$few, "CR2")
  put("cr2", name, values = clubSandwich::coef_test(fit, v, coefs = own)[c("SE", "df_Satt", "p_Satt")])
  put("cr2", name, "joint", values = clubSandwich::Wald_test(fit, clubSandwich::constrain_zero(own[2:4]), v)[c("Fstat", "df_denom", "p_val")])
}
for (name in c("plain", "crossed")) put("cr3", name, values = sqrt(diag(as.matrix(clubSandwich::vcovCR(corrected[[name]], d$few, "CR3"))))[2:5])
for (term in c("ns(x, 1)", "ns(x, 2)", "ns(x, 4)", "ns(x, 9)", "bs(x, 3)", "bs(x, 7)")) {
  fit <- lm(as.formula(paste0("y ~ splines::", term)), d)
  put(term, values = c(coef(fit), suppressWarnings(predict(fit, data.frame(x = c(-2, 4.5, 12))))))
}
spoilt <- transform(d, y = y + 30 * (t %% 9 == 0), x = x + 25 * (t %% 20 == 0))
for (rows in c(60, 600)) {
  fit <- robustbase::lmrob(y ~ x + z + f, spoilt[1:rows, ], rel.tol = 1e-12, refine.tol = 1e-12, k.max = 5000, max.it = 500)
  put(rows, "mm", values = c(coef(fit), sqrt(diag(vcov(fit))), fit$scale))
  put(rows, "mm outliers", values = which(fit$rweights == 0))
}
put("levene", values = leveneTest(resid(lm(y ~ f, d)), factor(d$f))[1, 2:3])
put("bartlett", values = test(bartlett.test(y ~ f, d)))
options(contrasts = c("contr.sum", "contr.poly"))
for (text in c("y ~ f * g + x", "y ~ x * f * g", "y ~ x + z + x:z + f")) {
  fit <- lm(terms(as.formula(text), keep.order = FALSE), d, weights = w)
  for (type in 1:3) {
    table <- if (type == 1) anova(fit) else Anova(fit, type = type)
    for (term in attr(terms(fit), "term.labels")) put("anova", type, text, term, values = table[term, c("Sum Sq", "F value", "Pr(>F)")])
  }
}
close(out)
