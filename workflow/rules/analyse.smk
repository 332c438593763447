checkpoint plan_round:
    """A study's next round is planned from this one's records: the tuned rate, or sizes to add."""
    input:
        round_inputs,
    output:
        touch(layout.receipt("round", "{task}")),
    log:
        layout.log("round", "{task}"),
    localrule: True


rule analyse:
    """Records to tables and claims."""
    input:
        study_inputs(),
        analysis_code,
    output:
        layout.records("{study}"),
        layout.summary("{study}"),
        report(directory(layout.tables("{study}")), patterns=["{table}.csv"], category="{study}", subcategory="Tables"),
    log:
        layout.log("analyse", "{study}"),
    localrule: True
    conda:
        ENVIRONMENT
    params:
        step=STEP,
        folder=results_folder,
    shell:
        "{params.step:q} analyse {params.folder:q} {wildcards.study} --log {log:q}"


rule figures:
    """Tables to figures."""
    input:
        layout.tables("{study}"),
        study_code("studies/{study}/figures.py", "plot/*.py"),
    output:
        report(
            directory(layout.figures("{study}")),
            patterns=["{figure}.svg"],
            caption="../report/figure.rst",
            category="{study}",
            subcategory="Figures",
        ),
    log:
        layout.log("figures", "{study}"),
    localrule: True
    conda:
        ENVIRONMENT
    params:
        step=STEP,
        folder=results_folder,
    shell:
        "{params.step:q} draw {params.folder:q} {wildcards.study} --log {log:q}"


rule page:
    """The report, and the tables that span all studies."""
    input:
        [layout.summary(study) for study in project.config.study_names],
        [layout.figures(study) for study in project.config.study_names],
        project.sources("report/*.*"),
    output:
        report(layout.root / "report.html", category="Summary"),
        report(layout.root / "claims.csv", category="Summary"),
        report(layout.root / "runs.csv", category="Summary"),
    log:
        layout.log("page", "report"),
    localrule: True
    conda:
        ENVIRONMENT
    params:
        step=STEP,
        folder=results_folder,
        settings=project.settings_id,
    shell:
        "{params.step:q} report {params.folder:q} --log {log:q}"
