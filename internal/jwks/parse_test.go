package jwks

import "testing"

func FuzzParse(f *testing.F) {
	const x = `"kty":"OKP","crv":"Ed25519","x":"11qYAYKxCrfVS_7TyWQHOg7hcvPapiMlrwIaaPcHURo"`
	f.Add([]byte(`{"keys":[{` + x + `,"exp":1},{` + x + `,"use":"enc"},{"kty":"oct","k":"c2VjcmV0"},7]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		keys, err := Parse(data)
		if (err == nil) == (len(keys) == 0) {
			t.Errorf("%s gives %d keys and %v", data, len(keys), err)
		}
		for _, key := range keys {
			if !key.IsPublic() || !key.Valid() || key.Use == "enc" {
				t.Errorf("%s gives %+v", data, key)
			}
		}
	})
}
