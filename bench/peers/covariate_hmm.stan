// Poisson HMM with a uniform start whose transitions, and if E is 1 its rates too, depend on a
// centred covariate. hmm_marginal takes only one matrix, so this is the scaled forward recursion.
data {
  int<lower=1> K, T, D;
  int<lower=0, upper=1> E;
  row_vector[D] value;
  array[T] int<lower=1, upper=D> idx; // y[t] = value[idx[t]]
  row_vector[T] x;
}
parameters {
  array[K] simplex[K] A;
  positive_ordered[K] lambda;
  matrix[K, K - 1] slope;
  vector[E * K] beta_x;
}
transformed parameters {
  matrix[K, K] eta_x = rep_matrix(0, K, K);
  for (i in 1:K) for (j in 1:(K - 1)) eta_x[i, j + (j >= i)] = slope[i, j];
}
model {
  matrix[K, K] G;
  matrix[K, T] b;
  for (k in 1:K) G[k] = A[k]';
  if (E) {
    matrix[K, T] log_rate = rep_matrix(log(lambda), T) + beta_x * x;
    b = exp(diag_post_multiply(log_rate, value[idx]) - exp(log_rate));
  } else {
    b = exp(log(lambda) * value - rep_matrix(lambda, D))[:, idx];
  }
  lambda ~ gamma(1, 0.01);
  to_vector(slope) ~ normal(0, 2);
  beta_x ~ normal(0, 2);
  vector[K] alpha = b[:, 1];
  array[T] real total;
  for (t in 1:(T - 1)) {
    matrix[K, K] odds = G .* exp(eta_x * x[t + 1]);
    total[t] = sum(alpha);
    alpha = (odds' * (alpha ./ (odds * rep_vector(total[t], K)))) .* b[:, t + 1];
  }
  total[T] = sum(alpha);
  target += sum(log(total));
}
