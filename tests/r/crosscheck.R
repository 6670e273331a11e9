# R's half of crosscheck.py: Rscript crosscheck.R FOLDER
suppressMessages(for (name in c("lmtest", "sandwich", "car", "strucchange")) library(name, character.only = TRUE))
options(warn = -1)
setwd(commandArgs(TRUE)[1])
C <- function(x) factor(x)
poly <- function(x, degree) stats::poly(x, degree, raw = TRUE)
out <- file("answers.tsv", "w")
emit <- function(key, text) cat(model$id, "\t", key, "\t", paste(text, collapse = ";"), "\n", sep = "", file = out)
put <- function(key, values) emit(key, sprintf("%.17g", as.numeric(unlist(values))))
test <- function(result) c(result$statistic, result$p.value)
ordered_terms <- function(text) terms(as.formula(text, .GlobalEnv), keep.order = TRUE)

f_test <- function(rss, left, df) {
  if (min(df) <= 0) return(c(NA, NA))
  # Where only rounding is left, as among copies of one row, there is no F to compare.
  if (left < 1e-20 * rss) return(NULL)
  f <- (rss / left - 1) * df[2] / df[1]
  c(f, pf(f, df[1], df[2], lower.tail = FALSE))
}

added <- function(X, y, more) {
  small <- lm.fit(X, y)
  large <- lm.fit(cbind(X, more), y)
  df <- c(large$rank - small$rank, large$df.residual)
  f_test(sum(small$residuals^2), sum(large$residuals^2), df)
}

n_r2 <- function(e, Z) {
  fit <- lm.fit(cbind(1, Z), e^2)
  statistic <- length(e) * (1 - sum(fit$residuals^2) / sum((e^2 - mean(e^2))^2))
  if (fit$rank > 1) c(statistic, pchisq(statistic, fit$rank - 1, lower.tail = FALSE)) else c(NA, NA)
}

covariance <- function(fit, d, kind) {
  if (kind == "classical") return(vcov(fit, complete = FALSE))
  if (kind == "hac:3") return(NeweyWest(fit, lag = 3, prewhite = FALSE, adjust = FALSE))
  if (startsWith(kind, "cluster")) return(vcovCL(fit, d[strsplit(substring(kind, 9), ",")[[1]]], type = "HC1"))
  h <- hatvalues(fit)
  if (max(h) < 1 - 1e-9 || kind %in% c("hc0", "hc1")) return(vcovHC(fit, type = toupper(kind)))
  # vcovHC divides by zero at a leverage of 1.
  power <- if (kind == "hc2") 1 else 2
  vcovHC(fit, omega = ifelse(h > 1 - 1e-9, 0, (d$w * resid(fit))^2 / (1 - h)^power))
}

wald <- function(b, V, df) {
  spread <- eigen(V, TRUE, TRUE)$values
  if (min(spread) < 1e-9 * max(spread, 1e-9)) return(NULL)
  f <- drop(b %*% solve(V, b)) / length(b)
  c(f, pf(f, length(b), df, lower.tail = FALSE))
}

put_anova <- function(fit, d, text) {
  labels <- attr(ordered_terms(model$formula), "term.labels")
  if (!length(labels)) return()
  is_robust <- model$cov != "classical"
  show <- function(type, table) {
    table <- as.data.frame(table)[match(labels, rownames(table)), ]
    put(paste0("anova", type, ".df"), ifelse(is.na(table$Df), 0, table$Df))
    put(paste0("anova", type, ".ss"), ifelse(table$Df > 0, table[["Sum Sq"]], NA))
    if (!is_robust) put(paste0("anova", type, ".test"), table[c("F value", "Pr(>F)")])
  }
  show(1, anova(fit))
  # car gives the partners of a wholly aliased term no df; we treat that term as absent.
  if (anyNA(coef(fit)) && (model$aliased || nzchar(model$absorbed))) return()
  if (!attr(terms(fit), "intercept")) return()
  show(2, suppressMessages(Anova(fit, type = 2)))
  if (anyNA(coef(fit)) || !model$crossed) return()
  old <- options(contrasts = c("contr.sum", "contr.poly"))
  on.exit(options(old))
  summed <- lm(ordered_terms(text), d, weights = w)
  if (!anyNA(coef(summed))) show(3, Anova(summed, type = 3))
}

put_checks <- function(fit, d, own, has_constant) {
  root <- sqrt(d$w)
  raw <- model.matrix(fit)[, !is.na(coef(fit)), drop = FALSE]
  offset <- if (is.null(fit$offset)) 0 else fit$offset
  X <- raw * root
  y <- (model.response(fit$model) - offset) * root
  e <- resid(fit) * root
  n <- length(e)
  fitted <- fitted(fit) - offset
  fitted <- if (sd(fitted) > 1e-9) drop(scale(fitted, has_constant)) else 0 * fitted
  is_plain <- !model$weighted && !nzchar(model$absorbed) && attr(terms(fit), "intercept") && ncol(X) > 1
  Z <- raw[, colnames(raw) %in% own, drop = FALSE]
  put("reset", added(X, y, root * cbind(fitted^2, fitted^3)))
  put("breusch_pagan", if (is_plain) test(bptest(y ~ 0 + X)) else n_r2(e, Z))
  put("white.fitted", n_r2(e, cbind(fitted, fitted^2)))
  if (ncol(Z) <= 24) {
    pairs <- which(upper.tri(diag(ncol(Z)), TRUE), TRUE)
    put("white.full", n_r2(e, cbind(Z, Z[, pairs[, 1], drop = FALSE] * Z[, pairs[, 2], drop = FALSE])))
  }
  put("shapiro_wilk", test(shapiro.test(e)))
  moment <- function(power) mean((e - mean(e))^power)
  jb <- n / 6 * (moment(3)^2 / moment(2)^3 + (moment(4) / moment(2)^2 - 3)^2 / 4)
  put("jarque_bera", c(jb, pchisq(jb, 2, lower.tail = FALSE)))
  later <- d$t >= model$break_at
  if (nzchar(model$absorbed)) return(put("chow", added(X, y, cbind(1, Z) * root * later)))
  put("chow", added(X, y, X * later))
  if (!attr(terms(fit), "intercept")) put("zero_mean", added(X, y, root))
  cells <- factor(do.call(paste, c(list(rep("", n)), d[all.vars(as.formula(model$formula)[[3]])])))
  # By cell means, since lm miscounts the rank beside hundreds of dummies.
  means <- ave(root * y, cells, FUN = sum) / ave(d$w, cells, FUN = sum)
  df <- c(nlevels(cells) - ncol(X), n - nlevels(cells))
  put("lack_of_fit", f_test(sum(e^2), sum((y - root * means)^2), df))
  put("breusch_godfrey", test(bgtest(y ~ 0 + X)))
  # Pan's algorithm fails on long series.
  dw <- dwtest(y ~ 0 + X, exact = n <= 60, iterations = 200)
  put("durbin_watson", if (n <= 60 || n > 500) test(dw) else dw$statistic)
  if (is_plain) put("cusum", test(sctest(efp(y ~ 0 + X, type = "OLS-CUSUM"))))
}

answer <- function(all) {
  absorbed <- strsplit(model$absorbed, " + ", fixed = TRUE)[[1]]
  sides <- strsplit(model$formula, " ~ ")[[1]]
  text <- paste(sides[1], "~", paste(c(absorbed, sides[2]), collapse = " + "))
  d <- all[all$new == 0, ]
  d <- d[complete.cases(d[c(all.vars(as.formula(text)), "w", "m")]) & d$w > 0, ]
  d <- d[rep(seq_len(nrow(d)), d$m), ]
  # car refits by name.
  d <<- d
  fit <- do.call(lm, list(ordered_terms(text), quote(d), weights = quote(w)))
  X <- model.matrix(fit)
  own <- if (length(absorbed)) attr(X, "assign") > length(absorbed) else rep(TRUE, ncol(X))
  kept <- !is.na(coef(fit))
  shown <- own[kept]
  b <- coef(fit)[kept]
  V <- covariance(fit, d, model$cov)
  df <- fit$df.residual
  if (startsWith(model$cov, "cluster") && length(absorbed)) {
    # As fixest does, leave out the dummies of factors that are nested in the clusters.
    factors <- lapply(absorbed, function(term) interaction(d[all.vars(str2lang(term))], drop = TRUE))
    sizes <- vapply(factors, nlevels, 0)
    within <- function(f, cluster) nrow(unique(data.frame(f, cluster))) == nlevels(f)
    clusters <- d[strsplit(substring(model$cov, 9), ",")[[1]]]
    nested <- vapply(factors, function(f) any(vapply(clusters, within, TRUE, f = f)), TRUE)
    rank <- sum(!shown)
    if (any(nested)) V <- V * df / (df + rank - 1 - min(rank - max(sizes[nested]), sum(sizes[!nested] - 1)))
  }
  if (startsWith(model$cov, "cluster")) {
    df <- min(lengths(lapply(d[strsplit(substring(model$cov, 9), ",")[[1]]], unique))) - 1
  }
  emit("names", names(b)[shown])
  put("counts", c(nobs(fit), fit$rank, fit$df.residual, df))
  put("estimates", b[shown])
  put("covariance", V[shown, shown])
  if (model$hard) {
    put("design", X)
    put("response", model.response(fit$model))
    return()
  }
  put("classical", sqrt(diag(vcov(fit, complete = FALSE)))[shown])
  put("p_values", coeftest(fit, V, df)[names(b)[shown], 4])
  put("intervals", coefci(fit, vcov. = V, df = df)[names(b)[shown], , drop = FALSE])
  put("likelihood", c(logLik(fit), AIC(fit), BIC(fit), sigma(fit), deviance(fit)))

  # summary.lm counts an offset as explained, and ignores a constant that the terms imply.
  y <- model.response(fit$model) - if (is.null(fit$offset)) 0 else fit$offset
  has_constant <- sum(lm.fit(X, rep(1, nrow(X)))$residuals^2) < 1e-16
  whole <- summary(if (has_constant) lm(y ~ X, weights = d$w) else lm(y ~ 0 + X, weights = d$w))
  put("r2", whole[c("r.squared", "adj.r.squared")])
  tested <- shown & names(b) != "(Intercept)"
  if (any(tested) && (attr(terms(fit), "intercept") || !has_constant)) {
    if (length(found <- wald(b[tested], V[tested, tested, drop = FALSE], df))) put("f", found)
  }

  first <- !duplicated(d$row)
  moved <- lm.influence(fit)
  solid <- first & moved$hat < 1 - 1e-7
  put("rows", d$row[solid])
  measures <- list(
    fitted = fitted(fit), residual = resid(fit), leverage = moved$hat, rstandard = rstandard(fit, moved),
    rstudent = rstudent(fit, moved), cooks_d = cooks.distance(fit, moved), dffits = dffits(fit, moved),
    covratio = covratio(fit, moved)
  )
  for (name in names(measures)) put(paste0("influence.", name), measures[[name]][solid])
  put("dfbetas", dfbetas(fit, moved)[solid, shown])

  new <- all[all$new == 1, ]
  frame <- model.frame(delete.response(terms(fit)), new, xlev = fit$xlevels)
  rows <- model.matrix(delete.response(terms(fit)), frame)
  put("estimable", colSums(qr.resid(qr(t(X)), t(rows))^2) < 1e-14 * rowSums(rows^2))
  predicted <- predict(fit, new)
  spread <- rowSums(rows[, kept, drop = FALSE] %*% V * rows[, kept, drop = FALSE])
  put("predicted", predicted)
  put("predicted_variance", spread)
  if (model$cov == "classical") {
    put("confidence", predict(fit, new, interval = "confidence")[, 2:3])
    put("prediction", predict(fit, new, interval = "prediction", weights = new$w)[, 2:3])
  } else {
    bounds <- function(variance) predicted + outer(sqrt(variance), qt(c(0.025, 0.975), df))
    put("confidence", bounds(spread))
    put("prediction", bounds(spread + sigma(fit)^2 / new$w))
  }
  put_anova(fit, d, text)
  put_checks(fit, d, setdiff(colnames(X)[own], "(Intercept)"), has_constant)
}

models <- read.delim("models.tsv", colClasses = c(absorbed = "character"), quote = "")
for (i in seq_len(nrow(models))) {
  model <- as.list(models[i, ])
  tryCatch(
    answer(read.csv(paste0(model$id, ".csv"), na.strings = "")),
    error = function(problem) emit("error", gsub("\\s+", " ", conditionMessage(problem)))
  )
}
close(out)
