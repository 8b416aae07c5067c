"""The values that each keyword of a choice takes. Nothing is imported here, so that `--help` can list them quickly."""

from typing import Literal

GlmFamily = Literal["binomial", "poisson", "negative-binomial", "gaussian"]
Ties = Literal["efron", "breslow"]
MissingRule = Literal["drop", "median", "error"]
EvidenceName = Literal["conventional", "robust", "bic", "pimom"]
NullHazard = Literal["breslow", "weibull"]
ModelPriorName = Literal["scott-berger", "uniform", "bernoulli", "sparse"]
SearchName = Literal["auto", "enumerate", "gibbs", "mc3", "rjmcmc", "tempered", "two-step"]
UtilitySearch = Literal["auto", "enumerate", "annealing", "genetic", "tabu"]
ModelChoice = Literal["average", "best", "median", "full"]
