sources = files('address.cc', 'quote.cc', 'report.cc')
uses = [absl_dep]
