import glassostat as gs


def test_cs_coefficient_increases_with_sample_size():
    population = gs.simulate.random(12, seed=0)
    large_sample, small_sample = (
        gs.GraphicalModel(population.sample(n, seed=0)).fit("rate").case_dropping(200)
        for n in (5000, 60)
    )
    assert large_sample.cs_coefficient["edges"] == large_sample.cs_coefficient["strength"] == 0.75
    assert small_sample.cs_coefficient["strength"] < 0.5
