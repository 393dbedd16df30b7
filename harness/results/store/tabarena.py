"""Reads TabArena's table of results per split."""

import dataclasses
import math

from harness.results.store.published import Cells, Publication, Result, Table
from harness.results.store.schema import Status
from harness.tables.columns import quoted

NEEDED = ("method", "dataset", "fold", "metric", "metric_error")
COLUMNS = (*NEEDED, "problem_type", "time_train_s", "time_infer_s", "imputed", "impute_method", "ta_suite", "tid")
_METRICS = {"roc_auc": "auc", "log_loss": "logloss", "rmse": "rmse", "root_mean_squared_error": "rmse"}
#: The OpenML tasks of TabArena's suite 457, by kind and name. Each has ten repeats of three folds.
_TASKS = {
    "binary": {
        "Amazon_employee_access": 363613,
        "APSFailure": 363616,
        "bank-marketing": 363618,
        "Bank_Customer_Churn": 363619,
        "Bioresponse": 363620,
        "blood-transfusion-service-center": 363621,
        "churn": 363623,
        "coil2000_insurance_policies": 363624,
        "credit-g": 363626,
        "credit_card_clients_default": 363627,
        "customer_satisfaction_in_airline": 363628,
        "diabetes": 363629,
        "Diabetes130US": 363630,
        "E-CommereShippingData": 363632,
        "Fitness_Club": 363671,
        "GiveMeSomeCredit": 363673,
        "hazelnut-spread-contaminant-detection": 363674,
        "heloc": 363676,
        "HR_Analytics_Job_Change_of_Data_Scientists": 363679,
        "in_vehicle_coupon_recommendation": 363681,
        "Is-this-a-good-customer": 363682,
        "kddcup09_appetency": 363683,
        "Marketing_Campaign": 363684,
        "NATICUSdroid": 363689,
        "online_shoppers_intention": 363691,
        "polish_companies_bankruptcy": 363694,
        "qsar-biodeg": 363696,
        "seismic-bumps": 363700,
        "taiwanese_bankruptcy_prediction": 363706,
        "jm1": 363712,
    },
    "multiclass": {
        "anneal": 363614,
        "hiva_agnostic": 363677,
        "maternal_health_risk": 363685,
        "MIC": 363711,
        "SDSS17": 363699,
        "splice": 363702,
        "students_dropout_and_academic_success": 363704,
        "website_phishing": 363707,
    },
    "regression": {
        "airfoil_self_noise": 363612,
        "Another-Dataset-on-used-Fiat-500": 363615,
        "concrete_compressive_strength": 363625,
        "diamonds": 363631,
        "Food_Delivery_Time": 363672,
        "healthcare_insurance_expenses": 363675,
        "houses": 363678,
        "miami_housing": 363686,
        "physiochemical_protein": 363693,
        "QSAR-TID-11": 363697,
        "QSAR_fish_toxicity": 363698,
        "superconductivity": 363705,
        "wine_quality": 363708,
    },
}


def read(table: Table) -> Publication:
    """The table has no task ids, and other suites use some of TabArena's names for other tasks.

    So names stand for TabArena's tasks only if all of the file's do, or else in the rows that name its suite.
    """
    rows = list(table.rows("metric_error"))
    results = [_result(cells) for cells in rows]
    tasks = [_TASKS.get(one.task, {}).get(one.dataset) for one in results]
    is_suite = all(tasks)
    named = {
        one.dataset: task
        for one, task, cells in zip(results, tasks, rows, strict=True)
        if task and not one.openml_task and (is_suite or cells.text("ta_suite").casefold().startswith("tabarena"))
    }
    results = [dataclasses.replace(one, openml_task=one.openml_task or named.get(one.dataset)) for one in results]
    notes = (f"Taken by their names for the tasks of TabArena's suite 457: {quoted(named, 3)}.",) if named else ()
    folds, splits = (3, 30) if is_suite and named else (0, 0)
    return Publication("TabArena's results per split", results, notes, folds, splits, elo_anchor="RF (default)")


def _result(cells: Cells) -> Result:
    if not (metric := _METRICS.get(cells.text("metric").casefold())):
        raise cells.wrong("metric", "roc_auc, log_loss or rmse")
    if (error := cells.number("metric_error")) < 0 or (metric == "auc" and error > 1):
        raise cells.wrong("metric_error", "0 or more, and for AUC at most 1")
    status, message = Status.OK, ""
    if not math.isfinite(error):
        status, message = Status.ERROR, "the file has no score"
    elif cells.flag("imputed"):
        status, message = Status.IMPUTED, f"the score is that of {cells.text('impute_method') or 'another method'}"
    # An imputed row's times are the other method's too.
    fit, predict = (cells.seconds(one) if status == Status.OK else math.nan for one in ("time_train_s", "time_infer_s"))
    return Result(
        line=cells.line,
        dataset=cells.name("dataset"),
        openml_task=cells.whole("tid") if cells.text("tid") else None,
        task=cells.task("problem_type"),
        adapter=cells.name("method"),
        fold=cells.fold,
        status=status,
        metric=metric,
        scores={} if status == Status.ERROR else {metric: 1 - error if metric == "auc" else error},
        message=message,
        fit_seconds=fit,
        predict_seconds=predict,
    )
