sources = files('description.cc', 'items.cc', 'layout.cc', 'plain_values.cc', 'row_format.cc', 'row_values.cc', 'schema.cc')
uses = [layers['wire']]
