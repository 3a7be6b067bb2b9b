sources = files(
  'description.cc',
  'item_differ.cc',
  'item_log.cc',
  'items.cc',
  'known_items.cc',
  'layout.cc',
  'plain_values.cc',
  'row_format.cc',
  'row_values.cc',
  'schema.cc',
  'value_codec.cc',
)
uses = [layers['wire']]
