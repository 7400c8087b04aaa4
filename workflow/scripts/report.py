open(snakemake.output.page, "w")
