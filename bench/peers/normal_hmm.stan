// Normal HMM with a uniform start, by hmm_marginal over a vectorised table.
data {
  int<lower=1> K, T;
  row_vector[T] y;
}
parameters {
  array[K] simplex[K] A;
  ordered[K] mu;
  vector<lower=0>[K] sigma;
}
model {
  matrix[K, K] G;
  matrix[K, T] table;
  for (k in 1:K) {
    G[k] = A[k]';
    table[k] = -0.5 * square((y - mu[k]) / sigma[k]) - log(sigma[k]);
  }
  mu ~ normal(0, 20);
  sigma ~ lognormal(0, 2);
  target += hmm_marginal(table, G, rep_vector(1.0 / K, K));
}
