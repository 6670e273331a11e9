# Writes data.csv (simulated) and answers.tsv, what R's lm() makes of it: Rscript answers.R
set.seed(1)
n <- 80
d <- data.frame(
  x = round(runif(n, 1, 9), 2), z = round(rnorm(n), 2), w = round(rnorm(n, 5), 1),
  f = sample(c("a", "b", "c"), n, TRUE), g = sample(c("p", "q"), n, TRUE), k = sample(c(2, 10, 30), n, TRUE)
)
d$y <- round(10 + d$x + 2 * (d$f == "b") + rnorm(n), 2)
write.csv(d, "data.csv", row.names = FALSE)
C <- function(x, ref = NULL) if (is.null(ref)) factor(x) else relevel(factor(x), as.character(ref))
poly <- function(x, degree) stats::poly(x, degree, raw = TRUE)
center <- function(x) x - mean(x)
formulas <- c(
  "y ~ x + z", "y ~ .", "y ~ . - k - g", "y ~ x - 1", "y ~ 1", "y ~ f", "y ~ f * g", "y ~ f:g",
  "y ~ x * f", "y ~ x:f", "y ~ f / x", "y ~ f / g", "y ~ (f + g) / x", "y ~ x * f * g", "y ~ x:f + x:g",
  "y ~ f:g + g + f", "y ~ g + f:g + f:C(k)", "y ~ (x + z + f)^2", "y ~ (x + z + w)^3 - x:z",
  "y ~ (x + z):(w + k)", "y ~ 0 + x + f + g", "y ~ 0 + f * g", "y ~ 0 + f:x", "y ~ C(k) + x",
  "y ~ C(f, ref = 'b') * z", "y ~ C(k, ref = 10)", "y ~ poly(x, 3)", "y ~ poly(x, 2) * g",
  "y ~ poly(x, 2):poly(z, 2)", "log(y) ~ log2(x) + log10(w) + log1p(x) + exp(z)",
  "sqrt(y) ~ sqrt(x) + abs(z) + sin(w) + cos(w)", "y ~ I(x^2) + I(z * w - x / 2) + I(-x^-1) + I(x^0.5) + I(2^z)",
  "y / 10 ~ x", "y ~ scale(x) + center(z)", "y ~ center(x) * scale(w) + I(center(x)^2)",
  "y ~ scale(log(center(x) + 9)):g", "y ~ z + offset(x) + offset(2 * w)", "y ~ I(x > 4 & g == 'p')"
)
rows <- lapply(formulas, function(text) {
  fit <- lm(as.formula(text), d)
  table <- coef(summary(fit))[match(names(coef(fit)), rownames(coef(summary(fit)))), , drop = FALSE]
  bounds <- suppressWarnings(predict(fit, interval = "prediction", level = 0.9))[1, ]
  figures <- cbind(table[, c(1, 2, 4), drop = FALSE], confint(fit), AIC(fit), BIC(fit), logLik(fit), bounds[2], bounds[3])
  cbind(text, names(coef(fit)), matrix(sprintf("%.15g", figures), nrow(figures)))
})
names <- c("formula", "term", "estimate", "std_error", "p_value", "ci_low", "ci_high", "aic", "bic", "log_likelihood", "lower", "upper")
write.table(do.call(rbind, rows), "answers.tsv", sep = "\t", quote = FALSE, row.names = FALSE, col.names = names)
