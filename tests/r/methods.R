# R's figures for the problems that methods.py wrote in this folder: Rscript methods.R METHOD
# It takes jsonlite, clubSandwich, robustbase, car, plm, AER, emmeans, lmerTest, glmnet and pls.
use <- function(name) suppressMessages(library(name, character.only = TRUE))
errors <- function(covariance) sqrt(diag(as.matrix(covariance)))
weighed <- function(d, weighted) transform(d, w = if (weighted) w else 1)
predictors <- function(d) as.matrix(d[grep("^x", names(d))])
segments <- function(d) unname(split(seq_len(nrow(d)), d$fold))
methods <- list()

methods$clusters <- function(d, absorbed, weighted) {
  d <- weighed(na.omit(d), weighted)
  slopes <- c("x", "z", if (!grepl("g", absorbed)) "treated")
  X <- model.matrix(reformulate(c(slopes, if (absorbed != "") absorbed)), d) * sqrt(d$w)
  y <- d$y * sqrt(d$w)
  fit <- lm(y ~ 0 + X)
  own <- 1 + seq_along(slopes)
  V <- clubSandwich::vcovCR(fit, d$g, "CR2")
  joint <- clubSandwich::Wald_test(fit, clubSandwich::constrain_zero(2:3), V, test = "HTZ")
  # vcovCR cannot invert I - H where a cluster has its own dummy, so this is the jackknife itself.
  moves <- sapply(unique(d$g), function(g) (coef(lm.fit(X[d$g != g, ], y[d$g != g])) - coef(fit))[own])
  cr3 <- if (grepl("g", absorbed)) sqrt(rowSums(moves^2)) else errors(clubSandwich::vcovCR(fit, d$g, "CR3"))[own]
  list(cr2 = errors(V)[own], df = clubSandwich::coef_test(fit, V)$df_Satt[own],
       joint = c(joint$Fstat, joint$df_denom), cr3 = cr3)
}

methods$resistant <- function(d, formula, weighted) {
  d <- weighed(d, weighted)
  control <- robustbase::lmrob.control(refine.tol = 1e-10, rel.tol = 1e-10, k.max = 5000, max.it = 5000,
                                       maxit.scale = 1000, nResample = 1000, best.r.s = 10)
  X <- model.matrix(as.formula(formula), d) * sqrt(d$w)
  y <- d$y * sqrt(d$w)
  fit <- robustbase::lmrob(y ~ 0 + X, control = control)
  # robustbase 0.95 at times keeps the residuals of another S-estimate than the one that it gives.
  fit$init$residuals <- drop(y - X %*% coef(fit$init))
  list(scale = fit$scale, estimates = coef(fit), errors = errors(robustbase:::.vcov.avar1(fit)),
       weights = fit$rweights[1:10])
}

methods$splines <- function(d, formula) {
  use("splines")
  new <- data.frame(x = min(d$x) + diff(range(d$x)) * c(-0.1, 0.2, 0.5, 1.1), z = 1, f = "f01")
  fit <- lm(as.formula(formula), na.omit(d)) # Or the knots would count the rows that are dropped.
  predicted <- predict(fit, new, se.fit = TRUE)
  list(sigma = sigma(fit), fitted = fitted(fit)[1:5], predicted = predicted$fit,
       errors = predicted$se.fit, f = na.omit(car::Anova(fit)$F))
}

methods$panels <- function(d, formula, kind) {
  use("plm")
  is_within <- kind %in% c("within", "two ways")
  fit <- plm(as.formula(formula), d, index = c("unit", "year"), model = if (is_within) "within" else "pooling",
             effect = if (kind == "two ways") "twoways" else "individual")
  n <- nobs(fit)
  units <- pdim(fit)$nT$n
  # The units' effects are nested in the clusters, and count as one intercept.
  free <- df.residual(fit) + is_within * (units - 1)
  robust <- if (kind == "hac") vcovNW(fit, maxlag = 2) else vcovHC(fit) * units / (units - 1) * (n - 1) / free
  list(n = c(n, df.residual(fit)), estimates = coef(fit), errors = errors(vcov(fit)), robust = errors(robust))
}

methods$instruments <- function(d, endog, instruments, weighted) {
  d <- weighed(na.omit(d), weighted)
  two_stages <- function(y, right) {
    sides <- c(paste(c("x", right), collapse = " + "), paste(c("x", instruments), collapse = " + "))
    AER::ivreg(as.formula(paste(y, "~", sides[1], "|", sides[2])), data = d, weights = w)
  }
  fit <- two_stages("y", endog)
  tests <- summary(fit, diagnostics = TRUE)$diagnostics[, "statistic"]
  conditional <- sapply(endog, function(own) {
    d$left <- d[[own]] - fitted(two_stages(own, setdiff(endog, own)))
    change <- anova(lm(left ~ x, d, weights = w), lm(reformulate(c("x", instruments), "left"), d, weights = w))
    change$F[2] * change$Df[2] / (change$Df[2] - length(endog) + 1)
  })
  list(estimates = coef(fit), errors = errors(vcov(fit)), hc1 = errors(sandwich::sandwich(fit, adjust = TRUE)),
       clustered = errors(sandwich::vcovCL(fit, d$g, type = "HC1")), first_stage_f = tests[seq_along(endog)],
       conditional_f = conditional, wu_hausman = tests["Wu-Hausman"], sargan = tests["Sargan"])
}

methods$responses <- function(d, terms, weighted) {
  d <- weighed(d, weighted)
  fits <- lapply(c("a", "log(b)", "c"), function(y) lm(as.formula(paste(y, "~", terms)), d, weights = w))
  # lm puts products last, and we keep the order typed.
  typed <- function(fit, values) values[order(grepl("^f", names(coef(fit))))]
  list(n = lapply(fits, nobs), estimates = lapply(fits, function(fit) typed(fit, coef(fit))),
       errors = lapply(fits, function(fit) typed(fit, errors(vcov(fit)))))
}

methods$trials <- function(d, design, is_lost) {
  d <- na.omit(d)
  if (grepl("split", design)) return(split_plot(d, design == "split plot", is_lost))
  terms <- c(randomised = "a", blocks = "r + a", factorial = "r + a * b", covariance = "r + z + a",
             "latin square" = "r + b + a")[design]
  fit <- lm(reformulate(terms, "y"), d)
  table <- head(car::Anova(fit), -1)
  means <- emmeans::emmeans(fit, "a", data = d)
  list(df = table$Df, f = table$F, df_denominator = rep(df.residual(fit), nrow(table)), ss = table$Sum,
       cv = 100 * sigma(fit) / mean(d$y), means = summary(means)$emmean, tukey = summary(pairs(means))$p.value)
}

split_plot <- function(d, has_blocks, is_lost) {
  d$plot <- interaction(d$r, d$a)
  fixed <- c(if (has_blocks) "r", "a * b")
  if (is_lost) {
    control <- lme4::lmerControl(optimizer = "bobyqa", optCtrl = list(rhoend = 1e-11))
    table <- anova(lmerTest::lmer(reformulate(c(fixed, "(1|plot)"), "y"), d, control = control), type = 2)
    return(list("mixed df" = table$NumDF, "mixed f" = table$F, "mixed df_denominator" = table$DenDF))
  }
  strata <- lapply(summary(aov(reformulate(c(fixed, "Error(plot)"), "y"), d)), `[[`, 1)
  table <- do.call(rbind, lapply(strata, function(own) cbind(head(own, -1), error = tail(own$Df, 1))))
  list(df = table$Df, f = table$F, df_denominator = table$error, ss = table$Sum,
       cv = 100 * sqrt(tail(strata[[2]]$Mean, 1)) / mean(d$y))
}

methods$curves <- function(d, is_factor) {
  d <- na.omit(d)
  fit <- lm(y ~ x + I(x^2) + block, d)
  full <- lm(y ~ block + x + I(x^2) + factor(x), d)
  table <- anova(full)
  judge <- if (is_factor) full else fit
  b <- coef(fit)[2:3]
  V <- summary(fit)$cov.unscaled[2:3, 2:3] * sigma(judge)^2
  optimum <- -b[[1]] / (2 * b[[2]])
  # Fieller's ends are the roots in x of (b1 + 2 b2 x)^2 = t^2 var(b1 + 2 b2 x).
  Q <- outer(b, b) - qt(0.975, df.residual(judge))^2 * V
  ends <- if (Q[2, 2] > 0) sort(Re(polyroot(c(Q[1, 1], 4 * Q[1, 2], 4 * Q[2, 2])))) else c(NA, NA)
  list(optimum = c(optimum, mean(predict(fit, data.frame(x = optimum, block = unique(d$block))))),
       fieller = ends, lack_of_fit = table[4, c(1, 4, 5)], degrees = table$F[2:3])
}

methods$lasso <- function(d, mix, weighted, kept) {
  d <- weighed(d, weighted)
  X <- predictors(d)
  factors <- c(!kept, rep(1, ncol(X) - 1))
  unit <- mean(factors) # glmnet rescales the factors to average 1.
  glmnet::glmnet.control(fdev = 0, devmax = 1)
  run <- function(f, ...) f(X, d$y, weights = d$w, alpha = mix, penalty.factor = factors, thresh = 1e-20, maxit = 1e7, ...)
  first <- run(glmnet::glmnet, nlambda = 3, lambda.min.ratio = 0.5)$lambda[1]
  given <- run(glmnet::glmnet, lambda = 0.05 * unit)
  found <- list(first = first / unit, fitted = predict(given, X)[1:5], nonzero = given$df)
  for (ratio in c(-4, if (ncol(X) > nrow(X)) -2)) {
    cv <- run(glmnet::cv.glmnet, lambda = first * 10^(ratio * seq(0, 49, 7) / 99), foldid = as.integer(d$fold))
    found[paste(c("cv_error", "cv_std_error"), ratio)] <- list(cv$cvm, cv$cvsd)
  }
  found
}

# The estimates of a fit of the package pls, in the columns' own units.
unscaled <- function(fit, count) (coef(fit, count, intercept = TRUE)[, 1, 1] / c(1, fit$scale))[1:5]

methods$pls <- function(d, count) {
  use("pls")
  X <- predictors(d)
  fit <- plsr(d$y ~ X, count, scale = TRUE, method = "oscorespls", validation = "CV", segments = segments(d))
  explained <- R2(fit, "train", intercept = FALSE)$val[1, 1, ]
  shares <- diff(c(0, explained)) / explained[count]
  list(estimates = unscaled(fit, count), cv_error = fit$validation$PRESS / nrow(d),
       explained = c(cumsum(explvar(fit)) / 100, explained),
       importance = sqrt(ncol(X) * unclass(fit$loading.weights)^2 %*% shares)[1:4])
}

methods$wide <- function(d, k, count) {
  use("pls")
  X <- predictors(d)
  n <- nrow(X)
  K <- tcrossprod(scale(X)) / (n - 1)
  left_out <- sapply(1:n, function(i) {
    own <- solve(rbind(cbind(K[-i, -i] + k * diag(n - 1), 1), c(rep(1, n - 1), 0)), c(d$y[-i], 0))
    d$y[i] - sum(c(K[i, -i], 1) * own)
  })
  contrasts <- contr.poly(n)
  deviance <- function(share) {
    V <- crossprod(contrasts, share * K * n / ncol(X) + (1 - share) * diag(n)) %*% contrasts
    e <- crossprod(contrasts, d$y)
    (n - 1) * log(sum(e * solve(V, e))) + determinant(V)$modulus
  }
  peaks <- sapply(0:9, function(j) unlist(optimize(deviance, c(j, j + 1) / 10, tol = 1e-9)))
  components <- pcr(d$y ~ X, 8, scale = TRUE, validation = "CV", segments = segments(d))
  list(ridge = coef(MASS::lm.ridge(d$y ~ X, lambda = n * k))[1:5],
       loo_rmse = c(sqrt(mean(left_out^2)), sum(diag(solve(K + k * diag(n), K)))),
       reml = peaks[1, which.min(peaks[2, ])], pcr = unscaled(components, count),
       pcr_error = components$validation$PRESS / n)
}

methods$paths <- function(d, k, weighted) {
  all <- cov.wt(cbind(d$y, predictors(d)), weighed(d, weighted)$w, cor = TRUE)$cor
  R <- all[-1, -1]
  r <- all[-1, 1]
  direct <- solve(R + k * diag(length(r)), r)
  via <- R * direct
  diag(via) <- NA
  list(effects = c(direct, colSums(via, na.rm = TRUE), r), via = via[!is.na(via)], residual = sqrt(1 - sum(direct * r)))
}

method <- commandArgs(TRUE)[1]
settings <- jsonlite::read_json("settings.json", simplifyVector = TRUE, simplifyDataFrame = FALSE)
for (seed in seq_along(settings) - 1) try({
  set.seed(seed)
  d <- read.csv(paste0(seed, ".csv"), stringsAsFactors = TRUE)
  found <- suppressMessages(suppressWarnings(do.call(methods[[method]], c(list(d), settings[[seed + 1]]))))
  for (name in names(found)) {
    values <- paste(sprintf("%.11g", as.numeric(unlist(found[[name]]))), collapse = " ")
    cat(method, "\t", seed, "\t", name, "\t", values, "\n", sep = "")
  }
})
