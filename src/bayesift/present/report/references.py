"""The sources that a methods paragraph can cite."""

from __future__ import annotations

_SOURCES = {
    "bayarri": "Bayarri MJ, Berger JO, Forte A, García-Donato G (2012). Criteria for Bayesian model choice with"
    " application to variable selection. Annals of Statistics 40, 1550–1577. doi:10.1214/12-AOS1013",
    "draper": "Draper D, Fouskakis D, Ntzoufras I (2008). Bayesian variable selection in generalized linear models"
    " under cost constraints. ISBA 2008.",
    "garcia": "García-Donato G, Cabras S, Castellanos ME (2023). Model uncertainty quantification in Cox regression."
    " Biometrics. doi:10.1111/biom.13823",
    "grambsch": "Grambsch PM, Therneau TM (1994). Proportional hazards tests and diagnostics based on weighted"
    " residuals. Biometrika 81, 515–526.",
    "green": "Green PJ (1995). Reversible jump Markov chain Monte Carlo computation and Bayesian model determination."
    " Biometrika 82, 711–732. doi:10.1093/biomet/82.4.711",
    "ibrahim": "Ibrahim JG, Chen MH, Lipsitz SR, Herring AH (2005). Missing-data methods for generalized linear models:"
    " a comparative review. Journal of the American Statistical Association 100, 332–346.",
    "madigan": "Madigan D, Raftery AE (1994). Model selection and accounting for model uncertainty in graphical models"
    " using Occam's window. Journal of the American Statistical Association 89, 1535–1546.",
    "nikooienejad": "Nikooienejad A, Wang W, Johnson VE (2020). Bayesian variable selection for survival data using"
    " inverse moment priors. Annals of Applied Statistics. doi:10.1214/20-AOAS1325",
    "schwarz": "Schwarz G (1978). Estimating the dimension of a model. Annals of Statistics 6, 461–464."
    " doi:10.1214/aos/1176344136",
    "scott": "Scott JG, Berger JO (2010). Bayes and empirical-Bayes multiplicity adjustment in the variable-selection"
    " problem. Annals of Statistics 38, 2587–2619. doi:10.1214/10-AOS792",
    "volinsky": "Volinsky CT, Raftery AE (2000). Bayesian information criterion for censored survival models."
    " Biometrics 56, 256–262.",
    "zellner": "Zellner A (1986). On assessing prior distributions and Bayesian regression analysis with g-prior"
    " distributions. In Bayesian Inference and Decision Techniques, 233–243. North-Holland.",
}


class Citations:
    """Numbers sources in the order in which they are cited."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}

    def __call__(self, source: str) -> str:
        return f"[{self._numbers.setdefault(source, len(self._numbers) + 1)}]"

    def listed(self) -> list[str]:
        return [_SOURCES[source] for source in self._numbers]
