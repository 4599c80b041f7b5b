# Writes summary.json and pareto.json with R's posterior package (1.6.1):
#   Rscript reference.R
library(posterior)
set.seed(1)
numbers <- function(x) paste0("[", paste(sprintf("%.15g", x), collapse = ","), "]")
write_cases <- function(cases, describe, file) {
  lines <- sprintf('"%s":{%s}', names(cases), sapply(cases, describe))
  writeLines(c("{", paste(lines, collapse = ",\n"), "}"), file)
}
ar <- function(n, chains, phi) {
  replicate(chains, round(as.numeric(filter(rnorm(n), phi, "recursive")), 4))
}

write_cases(list(
  mixing = ar(200, 4, 0.3),
  ties = round(ar(200, 4, 0.5)),
  odd = ar(101, 3, 0.4),
  odd_ties = round(ar(75, 4, 0.4), 1),
  stuck = cbind(ar(300, 3, 0.2), 0.25),
  slow = ar(700, 2, 0.995),
  antithetic = ar(200, 2, -0.9),
  one_wide = ar(150, 4, 0) * rep(c(1, 1, 1, 4), each = 150),
  one_chain = round(exp(ar(333, 1, 0.6)), 4),
  short = ar(9, 4, 0),
  shortish = ar(14, 4, 0.5)
), function(x) {
  expected <- c(mean(x), sd(x), quantile(x, c(0.5, 0.05, 0.95)), mcse_mean(x),
            rhat(x), ess_bulk(x), ess_tail(x), ess_mean(x))
  sprintf('"chains":[%s],"expected":%s', paste(apply(x, 2, numbers), collapse = ","), numbers(expected))
}, "summary.json")

write_cases(lapply(list(
  light = rnorm(400, sd = 0.3),
  heavy = 1.2 * rexp(1000),
  bounded = log(runif(300)),
  few = rnorm(40),
  ties = round(rnorm(500), 1),
  far = rnorm(300, -1e5, 20)
), round, 4), function(x) {
  fit <- pareto_smooth(x, are_log_weights = TRUE, r_eff = 1, return_k = TRUE, verbose = FALSE)
  sprintf('"ratios":%s,"k":%.15g,"weights":%s', numbers(x), fit$diagnostics$khat,
          numbers(round(fit$x - log(sum(exp(fit$x))), 9)))
}, "pareto.json")
