from dataclasses import replace

import glassostat as gs


def test_verify_rejects_solution_for_different_penalty(data):
    fit = gs.GraphicalModel(data).fit(0.1)
    assert fit.verify().agrees
    assert fit.refit().verify().agrees
    solution = fit.model.fit(0.11).state.estimate.solution
    incorrect_fit = gs.Fit(fit.model, replace(fit.state.estimate, solution=solution))
    assert not incorrect_fit.verify().agrees
