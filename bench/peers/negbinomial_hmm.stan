// Negative-binomial HMM with a uniform start, by hmm_marginal over a table of the distinct counts.
data {
  int<lower=1> K, T, D;
  array[D] int value;
  array[T] int<lower=1, upper=D> idx; // y[t] = value[idx[t]]
}
parameters {
  array[K] simplex[K] A;
  positive_ordered[K] lambda;
  vector<lower=0>[K] phi;
}
model {
  matrix[K, K] G;
  matrix[K, D] table;
  for (k in 1:K) {
    G[k] = A[k]';
    for (d in 1:D) table[k, d] = neg_binomial_2_lpmf(value[d] | lambda[k], phi[k]);
  }
  lambda ~ gamma(1, 0.01);
  phi ~ lognormal(2, 2);
  target += hmm_marginal(table[:, idx], G, rep_vector(1.0 / K, K));
}
