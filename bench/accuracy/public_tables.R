# Writes public tables that ship in R packages as CSV, each with its target last.
# usage: Rscript public_tables.R DIRECTORY PACKAGE:TABLE:TARGET...
arguments <- commandArgs(trailingOnly = TRUE)
for (entry in strsplit(arguments[-1], ":")) {
  data(list = entry[2], package = entry[1])
  rows <- as.data.frame(get(entry[2]))
  rows <- rows[!is.na(rows[[entry[3]]]), c(setdiff(names(rows), entry[3]), entry[3])]
  write.csv(rows, file.path(arguments[1], paste0(tolower(entry[2]), ".csv")), row.names = FALSE, na = "")
}
