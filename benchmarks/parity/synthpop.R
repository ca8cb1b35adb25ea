# Rscript synthpop.R SOURCE_FOLDER SEED CP LEVELLED_COLUMNS...: real.csv to synthetic.csv.
# synthpop's files are read from its source, since its CART needs none of its other imports.
library(rpart)
library(stringr)
given <- commandArgs(trailingOnly = TRUE)
for (file in list.files(file.path(given[1], "R"), full.names = TRUE)) source(file)
real <- read.csv("real.csv")
for (name in given[-(1:3)]) real[[name]] <- factor(real[[name]])
draw <- function() {
  syn(real, seed = as.integer(given[2]), cart.cp = as.numeric(given[3]), print.flag = FALSE)$syn
}
# An installed package is compiled beforehand, so compiling is kept out of the time.
invisible(compiler::enableJIT(0))
invisible(draw())
spent <- system.time(synthetic <- draw())
write.csv(synthetic, "synthetic.csv", row.names = FALSE)
cat("\n", spent[["user.self"]] + spent[["sys.self"]], "\n")
